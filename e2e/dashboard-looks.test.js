// Each page with failing data, at a desk's width and a phone's. With SCREENSHOTS set to a folder, pictures go there.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import axe from "axe-core";
import { BROKEN, onBothDatabases, recipes, see, signIn } from "./dashboard-support.js";
import { MARKUP, until } from "./support.js";

const DESK = { name: "desk", width: 1280, height: 800, colorScheme: "light" };
const PHONE = { name: "phone", width: 375, height: 740, colorScheme: "dark" };

/** Returns what is wrong with the page. */
async function check(page, screen, name) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${screen.name}-${name}.png`), fullPage: true });
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  const faults = serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  const tooWide = await page.locator("html, .scroll").evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).length);
  if (tooWide > 0) faults.push(`it does not fit a ${screen.name}`);
  if ((await page.locator("#injected, img").count()) > 0) faults.push("text was taken for markup");
  return faults.map((fault) => `${name}: ${fault}`);
}

onBothDatabases("each page passes axe, fits its screen, and shows markup as text", {}, async (t, start) => {
  const screen = t.name === "SQLite" ? DESK : PHONE;
  const stage = await start();
  const page = await signIn(t, stage);
  await page.setViewportSize(screen);
  await page.emulateMedia(screen);
  const faults = [];
  const healthy = await stage.down(await stage.up());
  for (const [name, path] of [["healthy", "/ui"], ["healthy-instance", `/ui/instances/${healthy.id}`], ["no-leaks", "/ui/leaks"]]) {
    await page.goto(path);
    faults.push(...(await check(page, screen, name)));
  }

  const odd = `a&b #1 ${MARKUP}`;
  const file = recipes();
  file.recipes.push({ name: odd, description: MARKUP, create: { Shop: [{ _alias: "shop", name: MARKUP }] } });
  const { token } = await stage.api("POST", "/tokens", { role: "ci", app: "shop", name: MARKUP, expiresInSeconds: 86_400 });
  await stage.api("POST", "/apps/shop/recipes", file, token);
  await stage.api("PUT", "/apps/shop/pools/viewer", { size: 1 });
  await until("the pool is full", async () => (await stage.api("GET", "/apps/shop/pools"))[0].ready === 1);
  const subject = { kind: "run", id: `github-9876543210-${randomUUID()}`, test: "checkout › pays with a saved card" };
  const stuck = await stage.api("POST", "/apps/shop/instances?wait=30", { scenario: odd, subject }, token);
  for (let count = 0; count < 2; count++) await stage.failedUp(MARKUP, { subject });
  const failed = await stage.failedUp(MARKUP, { subject });
  stage.acts.down = BROKEN;
  await stage.down(stuck, 1);

  const pages = {
    overview: "/ui",
    instances: "/ui/instances",
    search: "/ui/search?q=9876543210",
    failed: `/ui/instances/${failed.id}`,
    stuck: `/ui/instances/${stuck.id}`,
    leaks: "/ui/leaks",
    app: "/ui/apps/shop",
    "odd-scenario": `/ui/apps/shop/scenario?${new URLSearchParams({ name: odd })}`,
    setup: `/ui/apps/shop/setup?dry_run=${failed.id}`,
    ci: "/ui/apps/shop/ci",
    settings: "/ui/apps/shop/settings",
    tokens: "/ui/tokens",
    audit: "/ui/audit",
  };
  const withoutMarkup = { scenario: "/ui/apps/shop/scenario?name=standard", apps: "/ui/apps", add: "/ui/onboarding", missing: "/ui/none", "sign-in": "/ui/sign-in" };
  for (const [name, path] of Object.entries({ ...pages, ...withoutMarkup })) {
    await page.goto(path);
    await page.locator("details").evaluateAll((all) => all.slice(0, 2).forEach((details) => (details.open = true)));
    faults.push(...(await check(page, screen, name)));
    if (name in pages) assert.ok((await page.locator("main").textContent()).includes(MARKUP), name);
  }
  assert.deepEqual(faults, []);
  await page.goto("/ui/leaks");
  await see(page, subject.test);
});
