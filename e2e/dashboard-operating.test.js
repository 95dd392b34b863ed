// Running a server by its dashboard: noticing trouble, finding an instance, and settling leaks.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { BAD_TOKEN, BROKEN, follow, onBothDatabases, press, see, signIn } from "./dashboard-support.js";
import { until } from "./support.js";

const short = ({ id }) => id.slice(0, 8);
const steps = async (page) => (await page.locator(".timeline li").allInnerTexts()).map((step) => step.replace(/\s+/g, " ")).join("\n");
const rows = (page) => page.locator("tbody .id").allInnerTexts();

/** A promise for `acts`, and the function that lets its calls go on. */
function hold() {
  let release;
  return [new Promise((resolve) => (release = resolve)), release];
}

onBothDatabases("the overview's first line tells of failing teardowns and a breaker, and leads to them", { proxy: true }, async (t, start) => {
  const stage = await start();
  const [stuck] = [await stage.up(), await stage.up()];
  const page = await signIn(t, stage);
  assert.match(await page.locator("#overview").innerText(), /^Nothing is wrong/);
  stage.acts.down = BROKEN;
  await stage.down(stuck, 0);
  await see(page, "1 teardown failing");
  assert.match(await page.locator("#overview").innerText(), /^1 teardown failing[^]*Failures per minute\s+1 /);
  await follow(page, "See why");
  await see(page, "teardown failing");
  assert.deepEqual(await rows(page), [short(stuck)]);
  assert.equal(await page.locator("tbody .up_success").count(), 0);

  for (let count = 0; count < 3; count++) await stage.failedUp("no such column");
  await follow(page, "Overview");
  await follow(page, "See the breaker");
  await press(page, "Reset breaker");
  await see(page, "The breaker was reset");
  assert.equal((await stage.up()).status, "UP_SUCCESS");
});

onBothDatabases("a missing scheduler is told of, also on an instance that it should have expired", {}, async (t, start) => {
  const stage = await start({ flags: ["--no-scheduler"] });
  const { id } = await stage.up({ ttlSeconds: 1 });
  const page = await signIn(t, stage);
  assert.match(await page.locator("#overview").innerText(), /^No scheduler is running/);
  await page.goto(`/ui/instances/${id}`);
  await see(page, "Overdue");
  await see(page, "No scheduler is running");
});

onBothDatabases("one box finds a run's id and each form of an instance's, and a failed up stays failed", {}, async (t, start) => {
  const stage = await start();
  const ofRun = (run) => ({ subject: { kind: "run", id: `github-${run}-${randomUUID()}` } });
  const failed = await stage.failedUp("column shop.plan does not exist", ofRun(987654321));
  await stage.up(ofRun(9876543210));
  await stage.down(failed);
  const page = await signIn(t, stage);
  assert.match(await page.locator("#overview").innerText(), /Failures per minute\s+1 /);
  const shortId = createHash("sha256").update(failed.id).digest("hex").slice(0, 8);
  const link = "https://github.com/acme/shop/actions/runs/987654321/job/5";
  for (const pasted of [" 987654321\u00a0", link, `run:${failed.subject.id}`, `\t${failed.id.toUpperCase()} `, short(failed), shortId]) {
    await page.goto("/ui/apps");
    await page.getByLabel("Search").fill(pasted);
    await page.keyboard.press("Enter");
    await see(page, "Search for");
    assert.deepEqual(await rows(page), [short(failed)], pasted);
  }
  await follow(page, "Search every instance");
  await page.waitForURL(/all=true/);
  assert.deepEqual(await rows(page), [short(failed)]);

  await page.goto("/ui/instances?failed=up");
  assert.deepEqual(await rows(page), [short(failed)]);
  await follow(page, short(failed));
  await see(page, "Timeline");
  assert.match(await steps(page), /^\d{4}-\d\d-\d\d .*Requested by ada[^]*SDK call: up[^]*Up failed[^]*Teardown asked for by ada\n.*No teardown was sent/);
  await page.getByText("SDK call: up").click();
  const call = await page.locator("details[open]").innerText();
  for (const part of [/HTTP 500/, /"error": "column shop.plan does not exist"/, /Teapot/]) assert.match(call, part);
});

onBothDatabases("a timeline shows an up that is in flight, late or lost", {}, async (t, start) => {
  const stage = await start({ settings: { SETPIECE_UP_TIMEOUT: "3s" } });
  const page = await signIn(t, stage);
  const startHeldUp = async () => {
    const [held, release] = hold();
    const before = stage.calls.length;
    stage.acts.up = held;
    const { id } = await stage.up({}, 0);
    await until("its up is sent", () => stage.calls.slice(before).some(({ action }) => action === "up"));
    return { id, release };
  };
  const late = await startHeldUp();
  await page.goto(`/ui/instances/${late.id}`);
  assert.match(await steps(page), /SDK call: up is in flight/);
  await stage.api("GET", `/instances/${late.id}?wait=4`);
  late.release();
  await see(page, "Torn down");
  assert.match(await steps(page), /Up failed: timeout/);
  assert.doesNotMatch(await steps(page), /Ready/);

  const lost = await startHeldUp();
  await stage.restart();
  await page.goto(`/ui/instances/${lost.id}`);
  await see(page, "its worker stopped during the call");
});

onBothDatabases("an instance with over 200 calls still shows its up", {}, async (t, start) => {
  const stage = await start();
  const instance = await stage.up();
  stage.acts.down = BAD_TOKEN;
  for (let count = 0; count < 201; count++) await stage.down(instance);
  const page = await signIn(t, stage, `/ui/instances/${instance.id}`);
  await see(page, "Only its up and its last calls are shown");
  assert.match(await steps(page), /SDK call: up[^]*Teardown asked for again\n.*SDK call: down.*\n.*Teardown given up/);
  delete stage.acts.down;
  await follow(page, "Leaks");
  await press(page, "Retry teardown");
  await see(page, "No open leaks");
});

onBothDatabases("a list ends, leads back, matches its form, and says when it is paused", {}, async (t, start) => {
  const stage = await start();
  const made = [];
  for (const scenario of ["standard", "standard", "viewer", "viewer"]) made.unshift(short(await stage.up({ scenario })));
  const page = await signIn(t, stage, "/ui/instances?limit=2");
  await follow(page, "Older");
  await see(page, "Newer");
  assert.deepEqual([await rows(page), await page.getByText("Older").count()], [made.slice(2), 0]);
  await follow(page, "Newer");
  await see(page, made[0]);

  for (const scenario of ["viewer", "standard"]) {
    await page.getByLabel("Scenario").fill(scenario);
    await press(page, "Filter");
    await page.waitForURL(new RegExp(scenario));
  }
  await page.goBack();
  assert.deepEqual([await page.getByLabel("Scenario").inputValue(), await rows(page)], ["viewer", made.slice(0, 2)]);

  await page.locator("tbody td").nth(3).selectText();
  const later = await stage.up({ scenario: "viewer" });
  await see(page, "Updates are paused");
  await page.getByLabel("Subject").click();
  await page.keyboard.type("half a wo");
  await see(page, short(later));
  assert.equal(await page.locator("input:focus").inputValue(), "half a wo");
});

onBothDatabases("leaks are grouped and hold still, and a dismissal keeps the place and lasts", { proxy: true }, async (t, start) => {
  const stage = await start();
  const oldest = await stage.failedUp("disk is full", { subject: { kind: "run", id: "github-4711" } });
  const [retried] = [await stage.up(), await stage.failedUp("row 1 is locked"), await stage.failedUp("row 22 is locked")];
  stage.acts.down = BAD_TOKEN;
  await stage.down(retried);
  const page = await signIn(t, stage, "/ui/leaks?limit=2");
  await see(page, "2 leaks with the same cause");
  await follow(page, "Older");
  await see(page, "run:github-4711");
  const secondPage = page.url();

  const [held, release] = hold();
  stage.acts.down = held;
  await stage.down(retried, 0);
  await press(page, "Dismiss");
  await see(page, `Leak ${short(retried)} was dismissed`);
  release(BAD_TOKEN);
  const { status, leakedAt } = await stage.api("GET", `/instances/${retried.id}?wait=30`);
  assert.deepEqual([status, leakedAt, page.url()], ["DOWN_FAILED", null, secondPage]);

  await follow(page, "Leaks");
  await see(page, "Dismiss all 2");
  const newest = await stage.failedUp("out of memory");
  await see(page, "This list has changed");
  assert.equal(await page.locator("article").count(), 3);
  await press(page, "Dismiss all 2");
  await see(page, "They were dismissed");
  assert.deepEqual((await stage.api("GET", "/leaks")).map(({ id }) => id), [newest.id, oldest.id]);
});
