// Each argument is NAME:PORT. It answers 204 on that port, with the certificate NAME.pem.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

for (const argument of process.argv.slice(2)) {
  const [name, port] = argument.split(":");
  const identity = { key: readFileSync("key.pem"), cert: readFileSync(`${name}.pem`) };
  const server = createServer(identity, (_, response) => response.writeHead(204).end());
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
}
console.log("listening");
