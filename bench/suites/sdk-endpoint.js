// The factories behind the npm SDK. A GET counts the rows.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { defineFactory, handleRequest } from "@autonoma-ai/sdk";
import { z } from "zod";
import { createUser, removeUser, users } from "./factories.js";

const config = {
  scopeField: "id",
  sharedSecret: process.env.SETPIECE_SDK_SECRET,
  signingSecret: "known-to-the-endpoint-alone",
  factories: { User: defineFactory({ inputSchema: z.object({ email: z.string() }), create: createUser, teardown: removeUser }) },
  auth: (user) => ({ cookies: [{ name: "session", value: user.id }] }),
};

createServer(async (request, response) => {
  if (request.method === "GET") return response.end(String(users.size));
  const { status, body } = await handleRequest(config, { body: await text(request), headers: request.headers });
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT), "127.0.0.1");
