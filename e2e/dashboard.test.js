// The dashboard in a real Chromium, against a real server and the example shop.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { launchBrowser, listen, MARKUP, RECIPES, SECRET, startServer, startShop, until } from "./support.js";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** A server with the app `shop`. While `failures` holds a reply for an action, that is the endpoint's answer. */
async function startStage(t) {
  const [server, shop] = await Promise.all([startServer(t), startShop(t)]);
  const failures = {};
  const endpoint = await listen(t, async (request, response) => {
    const body = await text(request);
    const failure = failures[JSON.parse(body).action];
    const reply = failure
      ? Response.json(failure.body, failure)
      : await fetch(shop.endpoint, { method: "POST", body, headers: { "x-signature": request.headers["x-signature"] } });
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  });
  const api = async (method, path, body) => {
    const headers = { authorization: `Bearer ${server.token}` };
    return (await fetch(`${server.url}/v1${path}`, { method, headers, body: JSON.stringify(body) })).json();
  };
  await api("POST", "/apps", { name: "shop", url: endpoint, secret: SECRET, headers: { "x-bypass": "the-bypass-value" } });
  await api("POST", "/apps/shop/recipes", JSON.parse(await readFile(RECIPES, "utf8")));
  const up = (more) => api("POST", "/apps/shop/instances?wait=30", { scenario: "standard", ...more });
  const failedUp = async (error) => {
    failures.up = { status: 500, body: { error, code: "INTERNAL_ERROR" } };
    const instance = await up();
    delete failures.up;
    return instance;
  };
  return { ...server, shop, endpoint, failures, api, up, failedUp };
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();
const see = (page, words) => page.getByText(words).filter({ visible: true }).first().waitFor();

/** The test fails if the page throws or breaks its own content security policy. */
async function signIn(t, { url, token }, path = "/") {
  const page = await browser.newPage({ baseURL: url });
  const errors = [];
  page.setDefaultTimeout(15_000);
  page.on("dialog", (dialog) => dialog.accept());
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content Security Policy/i.test(message.text()) && errors.push(message.text()));
  t.after(() => page.close().then(() => assert.deepEqual(errors, [])));
  await page.goto(path);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  await see(page, "Sign out");
  return page;
}

async function visit({ url }, token, [method, path], headers = {}) {
  if (token) headers.authorization = `Bearer ${token}`;
  const body = method === "POST" ? "step=discover&name=x&url=x&secret=x&token=x" : undefined;
  const response = await fetch(url + path, { method, headers, body, redirect: "manual" });
  return { status: response.status, html: await response.text() };
}

const LISTS = ["/", "/ui/instances", "/ui/leaks", "/ui/apps"].map((path) => ["GET", path]);
const ADMIN_ROUTES = (id) => [["GET", "/ui/onboarding"], ["POST", "/ui/onboarding"], ["POST", `/ui/leaks/${id}/dismiss`]];
const SHOP_ROUTES = (id) => [
  ...[`/ui/instances/${id}`, "/ui/instances?app=shop", "/ui/leaks?app=shop", "/ui/apps/shop", "/ui/apps/shop/setup"].map((path) => ["GET", path]),
  ["POST", `/ui/instances/${id}/down`],
  ["POST", "/ui/apps/shop/setup"],
];

test("onboarding leads from a URL and a secret to a passing dry run", async (t) => {
  const [server, shop] = await Promise.all([startServer(t), startShop(t)]);
  const page = await signIn(t, server);
  await follow(page, "Add an app");
  await page.getByLabel("Name").fill("shop");
  await page.getByLabel("SDK endpoint URL").fill(shop.endpoint);
  await page.getByLabel("Shared secret").fill("not-the-shops-secret");
  await press(page, "Connect");
  await see(page, "The shared secret is wrong");
  assert.doesNotMatch(await page.content(), /not-the-shops-secret/);

  await page.getByLabel("Shared secret").fill(SECRET);
  await press(page, "Connect");
  await see(page, "item, cents, paid, shopId");

  await page.getByLabel("Or paste its JSON").fill('{"version": 1}');
  await press(page, "Upload recipes");
  assert.match(await page.getByRole("alert").innerText(), /recipes/);
  await page.getByLabel("Choose a file").setInputFiles(RECIPES);
  await until("the file is read", async () => (await page.getByLabel("Or paste its JSON").inputValue()).includes("Teapot"));
  await press(page, "Upload recipes");
  await see(page, "Scenarios stored: 2");

  await press(page, "Start dry run");
  await see(page, "The dry run of standard passed");
  assert.equal(await shop.rows(), 0);
  await follow(page, "shop");
  await see(page, "A shop owner with two unpaid orders");
  await see(page, "model Order was added");
});

test("a failed up is traced from the list to the endpoint's own words", async (t) => {
  const stage = await startStage(t);
  await stage.up();
  const failed = await stage.failedUp("column shop.plan does not exist");
  const page = await signIn(t, stage, "/ui/instances");
  await page.getByLabel("Status").selectOption("UP_FAILED");
  await press(page, "Filter");
  await page.waitForURL(/UP_FAILED/);
  assert.equal(await page.locator("tbody tr").count(), 1);
  await follow(page, failed.id.slice(0, 8));
  await page.getByText("SDK call: up").click();
  const call = await page.locator("details[open]").innerText();
  for (const part of [/HTTP 500/, /"error": "column shop.plan does not exist"/, /Teapot/]) assert.match(call, part);
});

test("a leak is dismissed, and a failed teardown is retried", async (t) => {
  const stage = await startStage(t);
  await stage.failedUp("out of memory");
  const page = await signIn(t, stage, "/ui/leaks");
  await see(page, "possible leak");
  await press(page, "Dismiss");
  await see(page, "No open leaks");
  assert.deepEqual(await stage.api("GET", "/leaks"), []);

  stage.failures.down = { status: 403, body: { error: "Bad token", code: "INVALID_REFS_TOKEN" } };
  await page.goto(`/ui/instances/${(await stage.up()).id}`);
  await press(page, "Tear down");
  await see(page, "DOWN_FAILED");
  delete stage.failures.down;
  await follow(page, "Leaks");
  await press(page, "Retry teardown");
  await see(page, "DOWN_SUCCESS");
  assert.equal(await stage.shop.rows(), 0);
});

test("markup from an endpoint or a recipe is shown as text", async (t) => {
  const stage = await startStage(t);
  const failed = await stage.failedUp(MARKUP);
  const name = `a&b #1 ${MARKUP}`;
  await stage.api("POST", "/apps/shop/recipes", { version: 1, recipes: [{ name, description: MARKUP, create: { Shop: [{ name: "x" }] } }] });
  const odd = await stage.up({ scenario: name });
  const page = await signIn(t, stage);
  for (const path of ["/", "/ui/leaks", `/ui/instances/${failed.id}`, "/ui/apps/shop/setup", "/ui/apps/shop"]) {
    await page.goto(path);
    assert.ok((await page.locator("main").textContent()).includes(MARKUP), path);
    assert.equal(await page.locator("#injected, img").count(), 0, path);
  }
  await follow(page, name);
  await see(page, odd.id.slice(0, 8));
});

test("pages follow the status, and leave typing and open calls alone", async (t) => {
  const stage = await startStage(t);
  const page = await signIn(t, stage, "/ui/instances?limit=1");
  await page.getByLabel("Scenario").fill("half a wo");
  const first = await stage.up();
  await see(page, first.id.slice(0, 8));
  assert.equal(await page.locator("input:focus").inputValue(), "half a wo");

  const second = await stage.up();
  await see(page, second.id.slice(0, 8));
  await follow(page, "Older");
  await follow(page, first.id.slice(0, 8));
  await page.getByText("SDK call: up").click();
  await stage.api("DELETE", `/instances/${first.id}`);
  await see(page, "DOWN_SUCCESS");
  assert.match(await page.locator("details[open]").innerText(), /SDK call: up/);
});

test("a form on another port of the same host is refused", async (t) => {
  const stage = await startStage(t);
  const { id } = await stage.up();
  const page = await signIn(t, stage);
  const form = `<form method="post" action="${stage.url}/ui/instances/${id}/down"><button>Go</button></form>`;
  await page.goto(await listen(t, (_, response) => response.writeHead(200, { "content-type": "text/html" }).end(form)));
  await press(page, "Go");
  await see(page, "sent from another site");

  const posts = [...SHOP_ROUTES(id), ...ADMIN_ROUTES(id), ["POST", "/ui/sign-in"], ["POST", "/ui/sign-out"]].filter(([method]) => method === "POST");
  for (const headers of [{ "sec-fetch-site": "cross-site" }, { origin: stage.shop.url }, { origin: "null" }]) {
    for (const route of posts) assert.equal((await visit(stage, stage.token, route, headers)).status, 403, route[1]);
  }
  assert.equal((await stage.api("GET", `/instances/${id}`)).downRequestedAt, null);
  assert.equal((await visit(stage, stage.token, ["POST", `/ui/instances/${id}/down`], { origin: stage.url })).status, 303);
});

test("no page holds a credential", async (t) => {
  const stage = await startStage(t);
  const [live, leaked] = [await stage.up(), await stage.failedUp("out of memory")];
  const secrets = [SECRET, stage.token, "the-bypass-value", live.auth.cookies[0].value, live.auth.credentials.password, live.refs.Order[0].id, leaked.resolvedVariables.password];
  for (const route of [...LISTS, ...SHOP_ROUTES(live.id), ...SHOP_ROUTES(leaked.id)].filter(([method]) => method === "GET")) {
    const { status, html } = await visit(stage, stage.token, route);
    assert.equal(status, 200, route[1]);
    const unescaped = html.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
    for (const secret of secrets) assert.ok(secret && !unescaped.includes(secret), `${route[1]} shows ${secret}`);
  }
});

test("the cookie opens pages alone, and only until signing out", async (t) => {
  const server = await startServer(t);
  const page = await signIn(t, server);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.secure], [true, "Strict", false]);
  assert.equal((await page.goto("/v1/apps")).status(), 401);
  assert.equal((await visit(server, cookie.value, ["GET", "/v1/apps"])).status, 401);
  await page.goto("/");
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  assert.deepEqual(await page.context().cookies(), []);

  const body = new URLSearchParams({ token: server.token, next: "//elsewhere.test/" });
  const proxied = await fetch(`${server.url}/ui/sign-in`, { method: "POST", body, headers: { "x-forwarded-proto": "https" }, redirect: "manual" });
  assert.match(proxied.headers.get("set-cookie"), /; Secure/);
  assert.equal(proxied.headers.get("location"), "/");
});

test("every page needs a valid token, and a CI token reaches only its own app", async (t) => {
  const stage = await startStage(t);
  const { id } = await stage.failedUp("out of memory");
  await stage.api("PUT", "/apps/shop/pools/viewer", { size: 1 });
  await stage.api("POST", "/apps", { name: "other", url: stage.endpoint, secret: SECRET });
  const others = await stage.api("POST", "/tokens", { role: "ci", app: "other" });
  const revoked = await stage.api("POST", "/tokens", { role: "admin" });
  const page = await signIn(t, { url: stage.url, token: revoked.token });
  await see(page, "of 1");
  await stage.api("DELETE", `/tokens/${revoked.id}`);
  await see(page, "That token is unknown or revoked");

  for (const route of [...LISTS, ...SHOP_ROUTES(id), ...ADMIN_ROUTES(id), ["GET", "/ui/no-such-page"]]) {
    for (const token of [undefined, revoked.token]) {
      const { status, html } = await visit(stage, token, route);
      assert.deepEqual([status, html.includes('action="/ui/sign-in"')], [401, true], route[1]);
    }
  }
  for (const route of LISTS) {
    const { status, html } = await visit(stage, others.token, route);
    assert.equal(status, 200, route[1]);
    assert.doesNotMatch(html, new RegExp(`shop|viewer|Processes|Add an app|${id.slice(0, 8)}`), route[1]);
  }
  for (const route of SHOP_ROUTES(id)) assert.equal((await visit(stage, others.token, route)).status, 404, route[1]);
  for (const route of ADMIN_ROUTES(id)) assert.equal((await visit(stage, others.token, route)).status, 403, route[1]);
});
