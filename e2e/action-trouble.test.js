// The action with an app that misbehaves: a teardown that is refused, and secrets in odd places.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import { credentialsOf } from "../action/secrets.js";
import { ROOT, SECRET, environment, listen, scratchFolder } from "./support.js";

const run = promisify(execFile);

const REPLIES = {
  discover: [200, { version: "1.0", schema: { models: [] } }],
  up: [200, { refsToken: "token-1" }],
  down: [403, { code: "INVALID_REFS_TOKEN", error: "Invalid refs token" }],
};

test("embedded, a teardown that fails makes the post step fail", async (t) => {
  const url = await listen(t, async (request, response) => {
    const [status, body] = REPLIES[(await json(request)).action];
    response.writeHead(status).end(JSON.stringify(body));
  });

  const cwd = scratchFolder(t);
  writeFileSync(join(cwd, "recipes.json"), JSON.stringify([{ name: "standard", create: { User: [{}] } }]));
  const env = environment({
    SETPIECE_HOME: join(cwd, "home"),
    SETPIECE_SDK_SECRET: SECRET,
    STATE_subject: "run:1",
    STATE_folder: join(cwd, "state"),
  });
  await run("setpiece", ["up", "standard", `--url=${url}`, "--recipes=recipes.json", "--subject=run:1"], { cwd, env });

  const post = run(process.execPath, [join(ROOT, "action/down.js")], { cwd, env });
  await assert.rejects(post, { code: 1, stdout: /^::error::.*could not be torn down/ });
});

test("lists of secrets and the passwords in URLs are masked", () => {
  const refs = {
    tokens: [{ id: "row-1", value: "list-1" }, "list-2"],
    apiKeys: ["key-1"],
    Database: [{ url: "postgres://shop:url-1@db/shop" }],
  };
  assert.deepEqual(credentialsOf({ refs }), ["list-1", "list-2", "key-1", "url-1"]);
});
