// What the dashboard's tests share: a real server on either database, a TLS proxy, and a real Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { BINARIES, environment, launchBrowser, listen, RECIPES, scratchFolder, SECRET, startShop, until } from "./support.js";

export const BYPASS = "the-bypass-value";
export const BROKEN = { status: 500, body: { error: "out of memory", code: "INTERNAL_ERROR" } };
export const BAD_TOKEN = { status: 403, body: { error: "Bad token", code: "INVALID_REFS_TOKEN" } };

const cleanUps = [];
const wholeFile = { after: (cleanUp) => cleanUps.push(cleanUp) };
let browser, postgres, shop;
let databases = 0;

before(async () => ([browser, postgres, shop] = await Promise.all([launchBrowser(), startPostgres(), startShop(wholeFile)])));
after(async () => {
  await browser.close();
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Debian keeps PostgreSQL's programs and nginx off the path. */
function program(name) {
  const versions = existsSync("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql") : [];
  const folders = [...versions.map((version) => `/usr/lib/postgresql/${version}/bin`), "/usr/sbin"];
  return folders.map((folder) => join(folder, name)).findLast(existsSync) ?? name;
}

async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "setpiece-test-"));
  const options = { cwd: folder, stdio: "ignore" };
  // PostgreSQL refuses to run as root.
  if (process.getuid() === 0) {
    const idOfNobody = (flag) => Number(execFileSync("id", [flag, "nobody"]));
    Object.assign(options, { uid: idOfNobody("-u"), gid: idOfNobody("-g") });
    chownSync(folder, options.uid, options.gid);
  }
  await once(spawn(program("initdb"), ["-D", "data", "-U", "setpiece", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"], options), "exit");
  const port = await freePort();
  const server = spawn(program("postgres"), ["-D", "data", "-p", port, "-h", "127.0.0.1", "-k", "", "-F"], options);
  wholeFile.after(async () => {
    server.kill("SIGQUIT");
    await once(server, "exit");
    rmSync(folder, { recursive: true, force: true });
  });
  const url = `postgres://setpiece@127.0.0.1:${port}`;
  await until("PostgreSQL is ready", async () => (await once(spawn(program("pg_isready"), ["-d", `${url}/postgres`]), "exit"))[0] === 0);
  return url;
}

/** nginx with TLS and its default headers, so the server sees neither the real host nor the scheme. */
async function startProxy(t, upstream) {
  const [folder, port] = [scratchFolder(t), await freePort()];
  const certificate = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem", "-out", "cert.pem"];
  const names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  execFileSync("openssl", ["req", "-x509", ...certificate, ...names], { cwd: folder, stdio: "ignore" });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path temp;`).join(" ");
  const site = `listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; location / { proxy_pass ${upstream}; }`;
  const settings = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http { ${temporary} access_log off; client_max_body_size 20m; server { ${site} } }`;
  writeFileSync(join(folder, "nginx.conf"), settings);
  const nginx = spawn(program("nginx"), ["-c", "nginx.conf", "-p", folder], { stdio: "ignore" });
  t.after(() => nginx.kill("SIGKILL"));
  await until("nginx listens", () => fetch(`http://127.0.0.1:${port}`).then(() => true, () => false));
  return { address: `https://localhost:${port}`, certificate: join(folder, "cert.pem") };
}

/** `setpiece serve` on a new database. `url` is the server's own, and `address` the one that a browser uses. */
async function startServer(t, { database, proxy }, { flags = [], settings = {} }) {
  const env = environment({ SETPIECE_HOME: mkdtempSync(join(tmpdir(), "setpiece-test-")), ...settings });
  if (database === "PostgreSQL") {
    const name = `test_${++databases}`;
    execFileSync(program("psql"), ["-X", `${postgres}/postgres`, "-c", `CREATE DATABASE ${name}`]);
    Object.assign(env, { SETPIECE_DATABASE_URL: `${postgres}/${name}`, SETPIECE_MASTER_KEY: "a1".repeat(32) });
  }
  const binary = join(BINARIES, "setpiece");
  const token = execFileSync(binary, ["token", "create", "--role", "admin", "--name", "ada"], { env, encoding: "utf8" }).trim();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  let server;
  const start = async () => {
    server = spawn(binary, ["serve", "--listen", `127.0.0.1:${port}`, ...flags], { env, stdio: "ignore" });
    await until(`${url} listens`, () => fetch(`${url}/healthz`).then(() => true, () => false));
  };
  const kill = () => Promise.all([once(server, "exit"), server.kill("SIGKILL")]);
  await start();
  t.after(() => kill().then(() => rmSync(env.SETPIECE_HOME, { recursive: true, force: true })));
  const restart = () => kill().then(start);
  const api = async (method, path, body, as = token) => {
    const headers = { authorization: `Bearer ${as}` };
    return (await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(body) })).json();
  };
  return { url, token, api, restart, env, ...(proxy ? await startProxy(t, url) : { address: url }) };
}

/**
 * A server in front of the example shop, with the app `shop` unless `bare`. While `acts` holds a
 * reply for an action, that is the endpoint's answer. A promise there holds the call up until it resolves.
 */
async function startStage(t, setting, options = {}) {
  const server = await startServer(t, setting, options);
  const [acts, calls] = [{}, []];
  const endpoint = await listen(t, async (request, response) => {
    const body = await text(request);
    const { action } = JSON.parse(body);
    calls.push({ action, path: request.url, headers: request.headers });
    const failure = await acts[action];
    const reply = failure
      ? Response.json(failure.body, failure)
      : await fetch(shop.endpoint, { method: "POST", body, headers: { "x-signature": request.headers["x-signature"] } });
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  });
  if (!options.bare) {
    await server.api("POST", "/apps", { name: "shop", url: endpoint, secret: SECRET, headers: { "x-bypass": BYPASS } });
    await server.api("POST", "/apps/shop/recipes", recipes());
  }
  const up = (more, wait = 30) => server.api("POST", `/apps/shop/instances?wait=${wait}`, { scenario: "standard", ...more });
  const failedUp = async (error, more) => {
    acts.up = { status: 500, body: { error, code: "INTERNAL_ERROR" } };
    const instance = await up(more);
    delete acts.up;
    return instance;
  };
  const down = ({ id }, wait = 30) => server.api("DELETE", `/instances/${id}?wait=${wait}`);
  return { ...server, endpoint, acts, calls, up, failedUp, down };
}

export const recipes = () => JSON.parse(readFileSync(RECIPES, "utf8"));

/** Runs a test on each database. With `proxy`, PostgreSQL's run is behind nginx. It gets a function that starts a stage. */
export function onBothDatabases(name, { proxy = false }, body) {
  describe(name, { concurrency: true }, () => {
    for (const setting of [{ database: "SQLite" }, { database: "PostgreSQL", proxy }]) {
      const title = setting.database + (setting.proxy ? ", behind nginx with TLS" : "");
      test(title, (t) => body(t, (options) => startStage(t, setting, options)));
    }
  });
}

export const press = (within, name) => within.getByRole("button", { name, exact: true }).first().click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).first().click();
export const see = (within, words) => within.getByText(words).filter({ visible: true }).first().waitFor();

/** The test fails if the page throws or breaks its own content security policy. */
export async function signIn(t, { address, token }, path = "/") {
  const page = await browser.newPage({ baseURL: address, ignoreHTTPSErrors: true });
  const errors = [];
  page.setDefaultTimeout(30_000);
  page.on("dialog", (dialog) => dialog.accept());
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content Security Policy/i.test(message.text()) && errors.push(message.text()));
  t.after(() => page.close().then(() => assert.deepEqual(errors, [])));
  await page.goto(path);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  await see(page, "Sign out");
  await page.waitForLoadState();
  return page;
}

/** A request with no browser. */
export async function visit({ url }, token, [method, path, body], headers = {}) {
  const authorization = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(url + path, { method, headers: { ...headers, ...authorization }, body, redirect: "manual" });
  return { status: response.status, html: await response.text() };
}
