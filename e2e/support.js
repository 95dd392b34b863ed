// Real processes for the tests that are written in JavaScript. Each is stopped when its test ends.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const ROOT = resolve(import.meta.dirname, "..");
export const BINARIES = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug");
export const RECIPES = join(ROOT, "examples/node/autonoma/scenario-recipes.json");
export const SECRET = "the-shops-shared-secret";
export const MARKUP = `<img src=x onerror="document.title='ran'"><b id="injected">bold</b>`;
const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--no-first-run"];

/** This process's variables, without any of Setpiece's, and with the built binaries on the path. */
export function environment(more = {}) {
  const kept = Object.entries(process.env).filter(([name]) => !/^(SETPIECE_|AUTONOMA_|NODE_TEST|NODE_ENV)/.test(name));
  return { ...Object.fromEntries(kept), PATH: BINARIES + delimiter + process.env.PATH, ...more };
}

export function scratchFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "setpiece-test-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function chromiumPath() {
  const folders = process.env.PATH.split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((at) => join(at, name)));
  const found = candidates.find(existsSync);
  if (!found) throw new Error("Chromium is not on the path; scripts/setup installs it");
  return found;
}

export const launchBrowser = () => chromium.launch({ executablePath: chromiumPath(), args: QUIET });

export async function listen(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function until(what, condition, seconds = 30) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(50)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`timed out waiting until ${what}`);
}

async function startOnFreePort(t, start) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const child = start(port);
  t.after(() => child.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}`;
  await until(`${url} listens`, () => fetch(url).then(() => true, () => false));
  return url;
}

/** The example shop on the real npm SDK. */
export async function startShop(t, variables = {}) {
  const env = (port) => environment({ PORT: port, AUTONOMA_SHARED_SECRET: SECRET, ...variables });
  const url = await startOnFreePort(t, (port) => spawn("node", [join(ROOT, "examples/node/shop.js")], { env: env(port), stdio: "ignore" }));
  return shopAt(url);
}

/** The example shop on the real Python SDK, which also has an OpenAPI document. */
export async function startPythonShop(t) {
  const options = (port) => ({
    cwd: join(ROOT, "examples/python"),
    env: environment({ UVICORN_PORT: port, AUTONOMA_SHARED_SECRET: SECRET, AUTONOMA_SIGNING_SECRET: "private" }),
    stdio: "ignore",
  });
  return shopAt(await startOnFreePort(t, (port) => spawn(join(ROOT, ".venv/bin/python"), ["-B", "-m", "uvicorn", "shop:app"], options(port))));
}

function shopAt(url) {
  return { url, endpoint: `${url}/api/autonoma`, rows: async () => (await fetch(`${url}/rows`)).json() };
}

/** `setpiece serve` on a new SQLite database. `cli` runs a command against it as an admin. */
export async function startServer(t) {
  const own = environment({ SETPIECE_HOME: scratchFolder(t) });
  const run = (env, args) => execFileSync(join(BINARIES, "setpiece"), args, { env, encoding: "utf8", stdio: "pipe" }).trim();
  const token = run(own, ["token", "create", "--role", "admin"]);
  const url = await startOnFreePort(t, (port) =>
    spawn(join(BINARIES, "setpiece"), ["serve", "--listen", `127.0.0.1:${port}`], { env: own, stdio: "ignore" }),
  );
  const env = environment({ SETPIECE_URL: url, SETPIECE_TOKEN: token, SETPIECE_SDK_SECRET: SECRET });
  return { url, token, env, cli: (...args) => run(env, args) };
}
