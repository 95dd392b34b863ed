// An SDK endpoint whose path says how its replies are compressed. It prints each token that comes back.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import zlib from "node:zlib";

const ENCODINGS = {
  gzip: ["gzip", zlib.gzipSync],
  deflate: ["deflate", zlib.deflateSync],
  "bare-deflate": ["deflate", zlib.deflateRawSync],
  brotli: ["br", zlib.brotliCompressSync],
  twice: ["GZIP, br", (text) => zlib.brotliCompressSync(zlib.gzipSync(text))],
  mislabelled: ["gzip", (text) => text],
  huge: ["gzip", zlib.gzipSync],
};

createServer(async (request, response) => {
  const name = request.url.slice(1);
  const { action, refsToken } = await json(request);
  if (action === "down") console.log(`down with ${refsToken};`);
  const replies = {
    discover: { version: "1.0", schema: { models: [] } },
    up: { refsToken: `token-${name}`, metadata: name === "huge" ? " ".repeat(65 << 20) : "" },
    down: { ok: true },
  };
  const [label, compress] = ENCODINGS[name];
  response.writeHead(200, { "content-encoding": label }).end(compress(JSON.stringify(replies[action])));
}).listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));
