// A small shop on Node's own HTTP server, with an SDK endpoint at /api/autonoma. Its rows are in SQLite.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { defineFactory, handleRequest } from "@autonoma-ai/sdk";
import { z } from "zod";
import { countRows, findUser, insert, ordersOf, remove, startSession, userOfSession } from "./database.js";

/** @typedef {import("./database.js").Row} Row */

/**
 * @param {string} table
 * @param {z.ZodRawShape} fields
 */
function factory(table, fields) {
  return defineFactory({
    inputSchema: z.object(fields),
    async create(record) {
      // For trying out a slow backend.
      await sleep(Number(process.env.FACTORY_DELAY_MS ?? 0));
      return insert(table, record);
    },
    teardown: (row) => remove(table, String(row.id)),
  });
}

/** @type {import("@autonoma-ai/sdk").HandlerConfig} */
const config = {
  scopeField: "shopId",
  sharedSecret: process.env.AUTONOMA_SHARED_SECRET ?? randomUUID(),
  signingSecret: process.env.AUTONOMA_SIGNING_SECRET ?? randomUUID(),
  factories: {
    Shop: factory("shops", { name: z.string() }),
    User: factory("users", { name: z.string(), email: z.string(), password: z.string(), role: z.string(), shopId: z.string() }),
    Order: factory("orders", { item: z.string(), cents: z.number(), paid: z.boolean(), shopId: z.string() }),
  },
  auth(user) {
    if (!user) return {};
    const session = startSession(String(user.id));
    return {
      cookies: [{ name: "session", value: session, httpOnly: true, sameSite: "lax" }],
      credentials: { email: String(user.email), password: String(user.password) },
    };
  },
};

/** @param {unknown} value */
const escaped = (value) => String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

/**
 * @param {Row} user
 * @param {Row[]} orders
 */
function homePage(user, orders) {
  const items = orders.map((order) => `<li>${escaped(order.item)}: ${order.paid ? "paid" : "unpaid"}</li>`);
  return `<!doctype html><title>Sample shop</title><h1>Hello, ${escaped(user.name)}</h1><ul>${items.join("")}</ul>`;
}

/** @typedef {{ status: number, body: unknown, headers?: Record<string, string> }} Answer A body that is text is a page. */

/**
 * The session comes back as a cookie for browsers, and as a token for other clients.
 * @param {{ email: unknown, password: unknown }} credentials
 * @returns {Answer}
 */
function logIn({ email, password }) {
  const user = findUser(String(email), String(password));
  if (!user) return { status: 401, body: { detail: "Wrong address or password" } };
  const token = startSession(user.id);
  return { status: 200, body: { token }, headers: { "set-cookie": `session=${token}; Path=/; HttpOnly; SameSite=Lax` } };
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Answer>}
 */
async function route(request) {
  if (request.method === "POST" && request.url === "/api/autonoma") {
    const headers = { "x-signature": String(request.headers["x-signature"]) };
    return handleRequest(config, { body: await text(request), headers });
  }
  if (request.url === "/rows") return { status: 200, body: countRows() };
  if (request.method === "POST" && request.url === "/login") return logIn(JSON.parse(await text(request)));

  const token = /^Bearer (.*)/.exec(request.headers.authorization ?? "")?.[1];
  const cookie = /(?:^|; )session=([^;]*)/.exec(request.headers.cookie ?? "")?.[1];
  const user = userOfSession(token ?? cookie ?? "");
  if (!user) return { status: 401, body: { detail: "Not logged in" } };
  const orders = ordersOf(String(user.shopId));
  if (request.url === "/") return { status: 200, body: homePage(user, orders) };
  if (request.url === "/me") return { status: 200, body: { ...user, password: undefined } };
  if (request.url === "/orders") return { status: 200, body: orders };
  return { status: 404, body: { detail: "Not found" } };
}

createServer(async (request, response) => {
  /** @type {Answer} */
  const { status, body, headers } = await route(request).catch(() => ({ status: 400, body: { detail: "Bad request" } }));
  const isPage = typeof body === "string";
  response.writeHead(status, { "content-type": isPage ? "text/html; charset=utf-8" : "application/json", ...headers });
  response.end(isPage ? body : JSON.stringify(body));
}).listen(Number(process.env.PORT ?? 3000), "127.0.0.1");
