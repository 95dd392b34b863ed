// An endpoint on the real npm SDK, whose models are those in MODELS and take any fields.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { defineFactory, handleRequest } from "@autonoma-ai/sdk";
import { z } from "zod";

const rows = new Set();
const factory = defineFactory({
  inputSchema: z.looseObject({}),
  create(record) {
    // A record's `mark` comes back only inside its id, so a test can tell rows apart that look alike.
    const row = { ...record, id: `${record.mark}/${randomUUID()}`, mark: null };
    rows.add(row.id);
    return row;
  },
  teardown: (row) => void rows.delete(row.id),
});
const config = {
  scopeField: "shopId",
  sharedSecret: process.env.AUTONOMA_SHARED_SECRET ?? "",
  signingSecret: process.env.AUTONOMA_SIGNING_SECRET ?? "",
  factories: Object.fromEntries((process.env.MODELS ?? "").split(" ").map((name) => [name, factory])),
  auth: () => ({}),
};

createServer(async (request, response) => {
  const call = { body: await text(request), headers: { "x-signature": String(request.headers["x-signature"]) } };
  const { status, body } = request.url === "/rows" ? { status: 200, body: rows.size } : await handleRequest(config, call);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT), "127.0.0.1");
