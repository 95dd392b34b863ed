#!/usr/bin/env node
// `npx setpiece`: runs the binary, and ends as it does.

const { spawn } = require("node:child_process");
const { isatty } = require("node:tty");
const { binaryPath } = require("./binary.js");

/** @param {unknown} error */
function fail(error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(1);
}

function run() {
  const child = spawn(binaryPath(), process.argv.slice(2), { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"])) {
    // A terminal sends these two to the binary as well, which would take a copy for a second Ctrl-C.
    const isTyped = (signal === "SIGINT" || signal === "SIGQUIT") && [0, 1, 2].some(isatty);
    process.on(signal, () => isTyped || child.kill(signal));
  }
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    process.exitCode = code ?? 1;
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
  });
}

try {
  run();
} catch (error) {
  fail(error);
}
