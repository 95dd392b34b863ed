// better-auth as its manual sets it up, with organizations. It knows nothing of Setpiece.
// @ts-nocheck: `scripts/real-apps` installs its packages outside this repository.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { betterAuth } from "better-auth";
import { getMigrations } from "better-auth/db/migration";
import { toNodeHandler } from "better-auth/node";
import { organization } from "better-auth/plugins";
import { createPool } from "mysql2/promise";

const address = new URL(process.env.APP_URL);
const options = {
  baseURL: address.origin,
  secret: randomBytes(32).toString("hex"),
  database: createPool({ uri: process.env.TEST_DATABASE_URL, timezone: "Z" }),
  emailAndPassword: { enabled: true },
  plugins: [organization()],
  telemetry: { enabled: false },
};
await (await getMigrations(options)).runMigrations();
const handleAuth = toNodeHandler(betterAuth(options));

createServer((request, response) => {
  if (request.url.startsWith("/api/auth/")) {
    handleAuth(request, response);
  } else if (request.url === "/bundle.js") {
    response.setHeader("content-type", "text/javascript; charset=utf-8").end(readFileSync("bundle.js"));
  } else {
    response.setHeader("content-type", "text/html").end('<!doctype html><main></main><script src="/bundle.js"></script>');
  }
}).listen(Number(address.port), address.hostname);
