// The GitHub Action's two steps, run as the runner runs them, against the real shop.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { credentialsOf, masksFor } from "../action/secrets.js";
import { environment, RECIPES, ROOT, scratchFolder, SECRET, startServer, startShop, until } from "./support.js";

const MANIFEST = readFileSync(join(ROOT, "action/action.yml"), "utf8");
const DEFAULTS = Object.fromEntries([...MANIFEST.matchAll(/^ {2}([\w-]+):\n.*\n {4}default: (.*)/gm)].map(([, name, value]) => [name, value]));

const prefixed = (prefix, values, rename = String) => Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + rename(name), value]));
const readJson = (file) => JSON.parse(readFileSync(file, "utf8"));

/** One use of the action in a fresh checkout. `up` and `down` start its main and post steps. */
function useAction(t, inputs, variables = {}) {
  const root = scratchFolder(t);
  const [workspace, temp] = ["shop", "temp"].map((name) => join(root, name));
  cpSync(RECIPES, join(workspace, "autonoma/scenario-recipes.json"));
  mkdirSync(temp);
  const files = Object.fromEntries(["ENV", "OUTPUT", "STATE"].map((kind) => [kind, join(root, kind)]));
  Object.values(files).forEach((file) => writeFileSync(file, ""));
  const saved = (kind) =>
    Object.fromEntries([...readFileSync(files[kind], "utf8").matchAll(/^(.+)<<(.+)\n([^]*?)\n\2$/gm)].map(([, name, , value]) => [name, value]));
  const env = environment({
    ...prefixed("INPUT_", { ...DEFAULTS, ...inputs }, (name) => name.toUpperCase()),
    ...prefixed("GITHUB_", files),
    GITHUB_RUN_ID: "4711",
    RUNNER_TEMP: temp,
    SETPIECE_HOME: join(root, "home"),
    ...variables,
  });

  function start(step) {
    const script = join(ROOT, "action", new RegExp(`^  ${step}: (.*)`, "m").exec(MANIFEST)[1]);
    const child = spawn(process.execPath, [script], { cwd: workspace, env: { ...env, ...saved("ENV"), ...prefixed("STATE_", saved("STATE")) } });
    t.after(() => child.kill("SIGKILL"));
    const ended = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]).then(([[code], output, errors]) => {
      const lines = (output + errors).split(/[\r\n]/).filter(Boolean);
      const isMask = (line) => line.startsWith("::add-mask::");
      const masks = lines.filter(isMask).map((line) => decodeURIComponent(line.slice("::add-mask::".length)));
      return { code, masks, log: lines.filter((line) => !isMask(line)) };
    });
    return Object.assign(ended, { child });
  }
  const cli = (...args) => execFileSync("setpiece", args, { cwd: workspace, env, encoding: "utf8", stdio: "pipe" });
  return { up: () => start("main"), down: () => start("post"), saved, cli, temp };
}

/** Stands in front of the shop, notes each call's headers, and can hold back the reply to `up`. */
async function startGateway(t, shop, { holdsUp = false } = {}) {
  const gateway = { headers: [] };
  const released = new Promise((resolve) => (gateway.release = resolve));
  const server = createServer(async (request, response) => {
    gateway.headers.push(request.headers);
    const body = await text(request);
    const reply = await fetch(shop.endpoint, { method: "POST", body, headers: { "x-signature": request.headers["x-signature"] } });
    if (holdsUp && JSON.parse(body).action === "up") await released;
    response.writeHead(reply.status).end(await reply.text());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(gateway, { endpoint: `http://127.0.0.1:${server.address().port}/api/autonoma` });
}

/** A server that knows the shop, and the inputs of a job with a CI token. */
async function onServer(t, endpoint) {
  const server = await startServer(t);
  server.cli("app", "add", "shop", "--url", endpoint);
  server.cli("recipes", "push", RECIPES);
  return { server, inputs: { scenario: "standard", server: server.url, token: server.cli("token", "create", "--role", "ci") } };
}

const embedded = (endpoint) => ({ scenario: "standard", url: endpoint, "sdk-secret": SECRET });

test("with a server, later steps can log in, the log shows no credential, and the post step leaves nothing", async (t) => {
  const shop = await startShop(t);
  const { inputs } = await onServer(t, shop.endpoint);
  const action = useAction(t, inputs);

  const { code, masks, log } = await action.up();
  assert.equal(code, 0, log.join("\n"));
  const { SETPIECE_INSTANCE_ID: id, SETPIECE_INSTANCE_FILE: instanceFile, SETPIECE_STORAGE_STATE: storageState } = action.saved("ENV");
  assert.deepEqual(action.saved("OUTPUT"), { "instance-id": id, "instance-file": instanceFile, "storage-state": storageState });
  for (const file of [instanceFile, storageState]) assert.equal(statSync(file).mode & 0o777, 0o600);

  const instance = readJson(instanceFile);
  const [cookie] = readJson(storageState).cookies;
  const me = await fetch(`${shop.url}/me`, { headers: { cookie: `${cookie.name}=${cookie.value}` } });
  assert.equal((await me.json()).email, `owner-${id}@example.test`);
  assert.equal(Math.round((Date.parse(instance.expiresAt) - Date.parse(instance.upAt)) / 3_600_000), 6);
  assert.deepEqual(new Set(masks), new Set([inputs.token, cookie.value, ...Object.values(instance.auth.credentials)]));
  assert.match(log[0], /^::warning::Using the server's recipes, and not /);
  assert.deepEqual(log.slice(1), [`Instance ${id} is up.`]);

  assert.deepEqual((await action.down()).log, ["No data of this step is left."]);
  assert.equal(await shop.rows(), 0);
  assert.deepEqual(readdirSync(action.temp), []);
});

test("two jobs of one run do not tear down each other's data", async (t) => {
  const shop = await startShop(t);
  const { inputs } = await onServer(t, shop.endpoint);
  const [first, second] = [useAction(t, inputs), useAction(t, { ...inputs, scenario: "viewer" })];
  await Promise.all([first.up(), second.up()]);
  assert.equal(await shop.rows(), 6);
  await first.down();
  assert.equal(await shop.rows(), 2);
});

test("embedded, it uses the repository's own app among others, and secrets stay out of arguments", async (t) => {
  const shop = await startShop(t);
  const gateway = await startGateway(t, shop);
  const spy = scratchFolder(t);
  const script = `#!/bin/sh\necho "$*" >>"${spy}/arguments"\nPATH=\${PATH#*:} exec setpiece "$@"\n`;
  writeFileSync(join(spy, "setpiece"), script, { mode: 0o755 });
  const inputs = { ...embedded(gateway.endpoint), headers: "X-Bypass: let: me=in\r\n\nX-Team: checkout" };
  const action = useAction(t, inputs, { PATH: `${spy}:${environment().PATH}`, AUTONOMA_SHARED_SECRET: SECRET });
  action.cli("app", "add", "other", "--url", shop.endpoint);

  const { code, masks, log } = await action.up();
  assert.equal(code, 0, log.join("\n"));
  assert.match(readJson(action.saved("ENV").SETPIECE_INSTANCE_FILE).app, /^shop-/);
  assert.equal(await shop.rows(), 4);
  await action.down();
  assert.equal(await shop.rows(), 0);

  assert.deepEqual([...new Set(gateway.headers.map((headers) => `${headers["x-bypass"]}, ${headers["x-team"]}`))], ["let: me=in, checkout"]);
  const args = readFileSync(join(spy, "arguments"), "utf8");
  assert.match(args, /--header-env=X-Bypass=/);
  for (const secret of [SECRET, "let: me=in"]) assert.ok(masks.includes(secret) && !args.includes(secret), secret);
});

for (const mode of ["with a server", "embedded"]) {
  for (const signal of ["SIGINT", "SIGKILL"]) {
    test(`${mode}, ${signal} while \`up\` is in flight leaves no row`, async (t) => {
      const shop = await startShop(t);
      const gateway = await startGateway(t, shop, { holdsUp: true });
      const { server, inputs } = mode === "embedded" ? { inputs: embedded(shop.endpoint) } : await onServer(t, shop.endpoint);
      // Only an admin may name a URL that no pattern covers.
      const action = useAction(t, { ...inputs, token: server?.token ?? "", url: gateway.endpoint });
      const instance = () => JSON.parse((server ?? action).cli("ls", "--json"))[0];

      const main = action.up();
      await until("the shop has made the rows", async () => (await shop.rows()) === 4);
      main.child.kill(signal);
      assert.notEqual((await main).code, 0);
      assert.deepEqual(action.saved("ENV"), {});

      const post = action.down();
      await until("the teardown is asked for", () => instance().tearingDown);
      gateway.release();
      assert.deepEqual((await post).log, ["No data of this step is left."]);
      assert.equal(await shop.rows(), 0);
      assert.equal(instance().status, "DOWN_SUCCESS");
    });
  }
}

test("inputs stay text: no flag, no shell, and no workflow command", async (t) => {
  const shop = await startShop(t);
  const marker = join(scratchFolder(t), "marker");
  for (const scenario of ["--help", `$(touch ${marker})`, "x\n::notice::hello\r::notice::again"]) {
    const { code, log } = await useAction(t, { ...embedded(shop.endpoint), scenario }).up();
    assert.equal(code, 1);
    assert.equal(log.length, 1);
    assert.match(log[0], /^::error::.*has no scenario `/);
  }
  assert.ok(!existsSync(marker));
});

test("a step that fails says why, and its post step does not fail as well", async (t) => {
  const shop = await startShop(t);
  for (const [inputs, variables, cause] of [
    [{ scenario: "" }, {}, /`scenario` is required/],
    [{ ttl: "soon" }, {}, /give a duration/],
    [{ headers: "a-secret-with-no-name" }, {}, /^::error::header 1 of `headers` must be `Name: value`$/],
    [{ "sdk-secret": "another-secret" }, {}, /shared secret is wrong/],
    [{ "working-directory": "nowhere" }, {}, /nowhere does not exist/],
    [{}, { PATH: scratchFolder(t) }, /put it on the path/],
  ]) {
    const action = useAction(t, { ...embedded(shop.endpoint), ...inputs }, variables);
    const { code, log } = await action.up();
    assert.equal(code, 1);
    assert.match(log.join("\n"), cause);
    assert.equal((await action.down()).code, 0);
    assert.deepEqual(readdirSync(action.temp), []);
  }
});

test("every credential is masked, line by line, and nothing that would garble the log", () => {
  const instance = {
    auth: {
      cookies: [{ name: "sid", value: "cookie-1", path: "/", sameSite: "lax", maxAge: 3600 }],
      headers: { Authorization: "Bearer header-1" },
      credentials: { name: "ada", pin: 4821, tries: 3, pem: "line-1\r\n\r\n  line-2\n" },
    },
    resolvedVariables: { company: "Acme", adminPassword: "variable-1", api_key: "variable-2" },
    refs: { Session: [{ id: "row-1", token: "ref-1" }] },
    metadata: null,
  };
  assert.deepEqual(masksFor(credentialsOf(instance)), [
    ...["cookie-1", "Bearer header-1", "header-1", "ada", "4821", "line-1", "line-2"],
    ...["variable-1", "variable-2", "ref-1"],
  ]);
});
