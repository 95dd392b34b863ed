// Who may see and do what on the dashboard.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BYPASS, onBothDatabases, press, recipes, see, signIn, visit } from "./dashboard-support.js";
import { listen, ROOT, SECRET, until } from "./support.js";

const FOR_ADMINS = /^\w+ \/ui\/(tokens|audit|onboarding)|^POST .*\/(dismiss|reset|ci|deployments|remove|pools|secret)$/;
const FORM = "name=x&url=x&secret=x&token=x&role=read&scenario=standard&size=0&ids=x";

/** Every route in the router's source, so that a new one cannot be left out. */
function routes(id) {
  const source = readFileSync(join(ROOT, "api/src/dashboard/router.rs"), "utf8");
  const found = [];
  for (const route of source.split(".route(").slice(1)) {
    const template = route.match(/"(.*?)"/)[1];
    const path = template.replace("{app}", "shop").replace("{id}", id).replace("{name}", "default");
    if (/\bget\(/.test(route)) found.push(["GET", `${path}?name=standard&q=${id.slice(0, 7)}`]);
    if (/\bpost\(/.test(route)) found.push(["POST", path, path.endsWith("/recipes") ? JSON.stringify(recipes()) : FORM]);
  }
  assert.ok(found.length >= 35, `only ${found.length} routes were found`);
  return found;
}

const isOpenToAll = ([, path]) => path.startsWith("/ui/sign-");
const isForAdmins = ([method, path]) => FOR_ADMINS.test(`${method} ${path}`);
const unescaped = (html) => html.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

onBothDatabases("every route answers each role, another app's token and an expired one as it should", {}, async (t, start) => {
  const stage = await start();
  await stage.api("POST", "/apps", { name: "other", url: stage.endpoint, secret: SECRET });
  const make = (terms) => stage.api("POST", "/tokens", terms);
  const expired = await make({ role: "admin", expiresInSeconds: 1 });
  const [revoked, reader, ci] = [await make({ role: "admin" }), await make({ role: "read" }), await make({ role: "ci", app: "shop" })];
  const strangers = [await make({ role: "ci", app: "other" }), await make({ role: "read", app: "other" })];
  const [live, leaked] = [await stage.up(), await stage.failedUp("out of memory")];
  await stage.api("PUT", "/apps/shop/pools/viewer", { size: 1 });
  await stage.api("DELETE", `/tokens/${revoked.id}`);
  const guarded = [...routes(leaked.id), ["GET", `/ui/instances/${live.id}`]].filter((route) => !isOpenToAll(route));
  const credentials = [SECRET, stage.token, BYPASS, live.auth.cookies[0].value, live.auth.credentials.password, live.refs.Order[0].id];
  const values = [live.resolvedVariables.login, leaked.resolvedVariables.login, "Teapot"];
  const auditLog = await stage.api("GET", "/audit");

  for (const route of guarded) {
    const [method, path] = route;
    for (const { token } of [{}, expired, revoked]) {
      const expected = !token && path.startsWith("/?") ? 303 : 401;
      assert.equal((await visit(stage, token, route)).status, expected, path);
    }
    for (const { token } of strangers) {
      const { status, html } = await visit(stage, token, route);
      if (/shop|[0-9a-f]{12}/.test(path) || method === "POST" || isForAdmins(route)) assert.ok([403, 404].includes(status), `${path}: ${status}`);
      else assert.doesNotMatch(html, new RegExp(`shop|viewer|Processes|Add an app|${leaked.id}`), path);
    }
    const read = await visit(stage, reader.token, route);
    assert.equal(read.status, method === "POST" || isForAdmins(route) ? 403 : 200, path);
    assert.doesNotMatch(read.html, /method="post" action="(?!\/ui\/sign-out)/, path);
    for (const hidden of [...credentials, ...values]) assert.ok(hidden && !unescaped(read.html).includes(hidden), `${path} shows ${hidden}`);
    for (const headers of method === "POST" ? [{ "sec-fetch-site": "cross-site" }, { origin: stage.endpoint }, { origin: "null" }] : []) {
      assert.equal((await visit(stage, stage.token, route, headers)).status, 403, path);
    }
  }
  assert.deepEqual(await stage.api("GET", "/audit"), auditLog);
  assert.equal((await stage.api("GET", `/instances/${leaked.id}`)).downRequestedAt, null);

  for (const route of guarded) {
    const { status } = await visit(stage, ci.token, route);
    assert.ok(isForAdmins(route) ? status === 403 : status < 400, `${route[1]}: ${status}`);
  }
  // Pages come first, since the forms change and remove what they show.
  for (const route of guarded.toSorted(([a], [b]) => a.localeCompare(b))) {
    const { status, html } = await visit(stage, stage.token, route);
    assert.ok(route[0] === "GET" ? status === 200 : ![401, 403].includes(status) && status < 500, `${route[1]}: ${status}`);
    for (const hidden of credentials) assert.ok(!unescaped(html).includes(hidden), `${route[1]} shows ${hidden}`);
  }
});

onBothDatabases("a sign-in opens pages alone, in its own browser, and only until it ends", { proxy: true }, async (t, start) => {
  const stage = await start();
  const { id } = await stage.up();
  const page = await signIn(t, stage);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.secure], [true, "Strict", stage.address.startsWith("https")]);
  const withCookie = async (route) => (await visit(stage, undefined, route, { cookie: `${cookie.name}=${cookie.value}` })).status;
  assert.equal(await withCookie(["GET", "/ui/apps"]), 200);
  assert.equal(await withCookie(["GET", "/v1/apps"]), 401);
  assert.equal(await withCookie(["POST", "/ui/tokens", "role=admin"]), 403);

  let cookiesSeen = "";
  const form = `<form method="post" action="${stage.address}/ui/instances/${id}/down"><button>Go</button></form>`;
  const appUnderTest = await listen(t, (request, response) => {
    cookiesSeen += request.headers.cookie ?? "";
    response.writeHead(200, { "content-type": "text/html" }).end(form);
  });
  await page.goto(appUnderTest);
  await press(page, "Go");
  await see(page, "sent from another site");
  assert.equal(cookiesSeen, "");

  await page.goto("/");
  await press(page, "Sign out");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(await withCookie(["GET", "/ui/apps"]), 401);
  await stage.restart();
  assert.equal(await withCookie(["GET", "/ui/apps"]), 401);

  const brief = await stage.api("POST", "/tokens", { role: "read" });
  await page.getByLabel("Token").fill(brief.token);
  await press(page, "Sign in");
  await see(page, "Sign out");
  await stage.api("DELETE", `/tokens/${brief.id}`);
  await see(page, "The token is unknown or revoked");

  const body = new URLSearchParams({ token: stage.token, next: "//elsewhere.test/" });
  const signedIn = await fetch(`${stage.url}/ui/sign-in`, { method: "POST", body, redirect: "manual" });
  assert.equal(signedIn.headers.get("location"), "/ui");
  const headers = { cookie: signedIn.headers.get("set-cookie").split(";")[0] };
  assert.equal((await visit(stage, undefined, ["GET", "/ui"], headers)).status, 200);
  runSql(stage, `UPDATE sign_in SET expires_at = expires_at - ${12 * 3600_000}`);
  await until("the sign-in has expired", async () => (await visit(stage, undefined, ["GET", "/ui"], headers)).status === 401);
});

function runSql({ env }, statement) {
  if (env.SETPIECE_DATABASE_URL) return execFileSync("psql", ["-X", env.SETPIECE_DATABASE_URL, "-c", statement]);
  const code = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2])";
  execFileSync(join(ROOT, ".venv/bin/python"), ["-c", code, join(env.SETPIECE_HOME, "setpiece.db"), statement]);
}
