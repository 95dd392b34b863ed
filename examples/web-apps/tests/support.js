// What the tests against Django and Gitea share. `scripts/web-apps` starts the apps, and runs the tests.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { request as send } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";

/** @typedef {import("node:test").TestContext} Test */
/** @typedef {import("node:http").RequestListener} Handler */
/** @typedef {{ action: string, control?: RegExp, text?: string, path?: string }} Move */

/**
 * A chat API that makes these moves in turn, and finds each `control` in the latest page that has it. As the judge it
 * holds the one criterion true if the last page has `evidence`. After its moves it finishes, unless `onEnd` keeps it waiting.
 * @param {Move[]} moves
 * @param {RegExp} evidence
 * @returns {Handler}
 */
export function scriptedModel(moves, evidence, onEnd = async () => {}) {
  /** @param {string[]} said */
  const act = async (said) => {
    const move = moves[said.length - 1];
    if (!move) await onEnd();
    const { action, control, text = "", path = "" } = move ?? { action: "FINISH" };
    const controls = said.toReversed().flatMap((it) => it.replaceAll('\\"', '"').split(/(?=<\w+ ref=)/).slice(1));
    const found = control && controls.find((it) => control.test(it));
    return { thought: `The script says ${action}`, action, ref: Number(found?.match(/ref=(\d+)/)?.[1] ?? 0), text, path };
  };
  /** @param {string} question */
  const judge = (question) => {
    const [, number, event] = [...question.matchAll(/^Event (\d+): (.*"(?:page|response_body)":.*)$/gm)].at(-1) ?? [];
    const { page, response_body } = JSON.parse(event);
    const quote = evidence.exec(page ?? response_body)?.[0] ?? "";
    return { statement_1: { event: Number(number), quote, reason: `Looked for ${evidence}`, is_true: quote !== "" } };
  };

  return async (request, response) => {
    const { messages, response_format } = /** @type {any} */ (await json(request));
    const said = messages.filter((/** @type {any} */ it) => it.role === "user").map((/** @type {any} */ it) => it.content);
    const answer = response_format.json_schema.name === "move" ? await act(said) : judge(said[0]);
    response.end(JSON.stringify({ choices: [{ message: { content: JSON.stringify(answer) } }] }));
  };
}

/**
 * A proxy through which every visitor has these cookies.
 * @param {string} app
 * @param {{ name: string, value: string }[]} cookies
 * @returns {Handler}
 */
export function loggedInProxy(app, cookies) {
  const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
  return (request, response) => {
    const forwarded = send(app + request.url, { method: request.method, headers: { ...request.headers, cookie } }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    response.on("close", () => forwarded.destroy());
    request.pipe(forwarded.on("error", () => response.destroy()));
  };
}

/**
 * Gives a function that starts `setpiece` with a home and a temporary folder of this test's own.
 * @param {Test} t
 */
export function installation(t) {
  const folder = mkdtempSync(join(tmpdir(), "setpiece-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  const own = {
    SETPIECE_HOME: join(folder, "home"),
    SETPIECE_STORIES: join(folder, "stories"),
    TMPDIR: folder,
  };
  /** @param {string[]} args */
  const start = (args, modelUrl = "") => {
    const env = { ...process.env, ...own, SETPIECE_LLM_URL: modelUrl, SETPIECE_LLM_MODEL: "scripted" };
    const child = spawn(process.env.SETPIECE ?? "setpiece", args, { env, stdio: ["ignore", "pipe", "inherit"] });
    const ended = Promise.all([once(child, "exit"), text(child.stdout)]).then(([[code], stdout]) => ({ code, stdout }));
    return { child, ended };
  };
  return { folder, start };
}
