// The line to a `setpiece helper` process, which makes and removes the instances.
// Its requests and replies are described in client/src/helper/protocol.rs.

const { spawn } = require("node:child_process");
const { readSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { binaryPath } = require("./binary.js");

/** @typedef {{ notes: string[], failures: string[] }} Report */

class Helper {
  /** @type {Map<number, { resolve: (result: any) => void, reject: (error: Error) => void }>} */
  #waiting = new Map();
  #lastId = 0;
  #lastOutput = "";
  #isFinishing = false;
  #child;
  #closed;
  /** @type {string | undefined} Why it answers no more. */
  endedBecause;

  constructor() {
    // In a process group of its own, it outlives a Ctrl-C or a kill of ours, and then cleans up.
    this.#child = spawn(binaryPath(), ["helper"], { detached: true });
    createInterface({ input: this.#child.stdout }).on("line", (line) => this.#receive(line));
    this.#child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#lastOutput = (this.#lastOutput + text).slice(-2000);
      process.stderr.write(text);
    });
    // A write fails only if the helper has ended, which `close` reports.
    this.#child.stdin.on("error", () => {});
    this.#child.on("error", (error) => this.#end(`the setpiece binary cannot be started: ${error.message}`));
    const atExit = () => this.#finishAtExit();
    process.on("exit", atExit);
    this.#closed = new Promise((resolve) => {
      this.#child.on("close", (code, signal) => {
        process.off("exit", atExit);
        this.#end(`the setpiece helper ended with ${signal ?? `code ${code}`}\n${this.#lastOutput}`.trim());
        resolve(undefined);
      });
    });
  }

  /**
   * @param {{ op: string, [field: string]: unknown }} request
   * @returns {Promise<any>}
   */
  async send(request) {
    if (this.endedBecause) throw new Error(this.endedBecause);
    const id = ++this.#lastId;
    this.#child.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    const reply = await new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.#holdProcessWhileWaiting();
    });
    // The error is made here, so that its stack leads to the caller.
    if ("error" in reply) throw new Error(reply.error);
    return reply.result;
  }

  /** @returns {Promise<Report>} It comes when all data is gone, and the helper has ended. */
  async finish() {
    this.#isFinishing = true;
    const report = await this.send({ op: "finish" });
    await this.#closed;
    return report;
  }

  /**
   * A script has no hook in which to finish, and Playwright gives up on one that Ctrl-C interrupts.
   * The process must still not end before its data is gone.
   */
  #finishAtExit() {
    if (this.endedBecause) return;
    if (!this.#isFinishing) this.#child.stdin.write(`${JSON.stringify({ id: 0, op: "finish" })}\n`);
    const lastLine = readToEndSync(this.#child.stdout).trimEnd().split("\n").at(-1);
    try {
      const result = lastLine?.startsWith('{"id":') ? JSON.parse(lastLine).result : undefined;
      if (result?.failures) tell(result);
    } catch (error) {
      console.error(/** @type {Error} */ (error).message);
      process.exitCode ||= 1;
    }
  }

  /** @param {string} line */
  #receive(line) {
    const reply = JSON.parse(line);
    this.#waiting.get(reply.id)?.resolve(reply);
    this.#waiting.delete(reply.id);
    this.#holdProcessWhileWaiting();
  }

  /** @param {string} cause */
  #end(cause) {
    this.endedBecause ??= cause;
    for (const { reject } of this.#waiting.values()) reject(new Error(this.endedBecause));
    this.#waiting.clear();
  }

  /** An idle helper must not keep a script from ending. */
  #holdProcessWhileWaiting() {
    const child = this.#child;
    for (const handle of /** @type {import("node:net").Socket[]} */ ([child, child.stdin, child.stdout, child.stderr])) {
      if (this.#waiting.size > 0 || this.#isFinishing) handle.ref();
      else handle.unref();
    }
  }
}

/**
 * No event is delivered while a process exits, so the pipe is read directly.
 * @param {import("node:stream").Readable & { _handle?: { fd: number } }} pipe
 */
function readToEndSync(pipe) {
  const chunks = [];
  while (pipe._handle) {
    const chunk = Buffer.alloc(65536);
    try {
      const length = readSync(pipe._handle.fd, chunk);
      if (length === 0) break;
      chunks.push(chunk.subarray(0, length));
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") break;
      // Nothing has come yet, and this is how to sleep without the event loop.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
  return Buffer.concat(chunks).toString();
}

/** @type {Helper | undefined} */
let current;

/** This process's helper. It is started when it is first needed. */
function helper() {
  if (!current || current.endedBecause) current = new Helper();
  return current;
}

/** Waits until all of this process's data is gone, and fails if it is not. */
async function finish() {
  const finishing = current;
  current = undefined;
  if (finishing) tell(await finishing.finish());
}

/** @param {Report} report */
function tell({ notes, failures }) {
  for (const note of notes) console.error(note);
  if (failures.length > 0) throw new Error(`Setpiece: test data was left behind.\n${failures.join("\n")}`);
}

module.exports = { helper, finish, tell };
