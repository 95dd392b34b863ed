// Both kinds of actor and a crawl, against Gitea. It has the repository that its contract has made.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchBrowser, listen } from "../../../e2e/support.js";
import { checkSelectors } from "./selectors.js";
import { installation, loggedInProxy, scriptedModel } from "./support.js";

const { GITEA_URL, ADA_PASSWORD } = process.env;
const STORY = ["story", "run", "examples/web-apps/stories/catalog/tracker", "--runs=1", "--json"];
let browser;
let cookies;

before(async () => {
  browser = await launchBrowser();
  const tab = await browser.newPage();
  await tab.goto(`${GITEA_URL}/user/login`);
  await tab.getByLabel("Username").fill("ada");
  await tab.getByLabel("Password").fill(ADA_PASSWORD);
  await tab.getByRole("button", { name: "Sign In", exact: true }).click();
  await tab.waitForURL(`${GITEA_URL}/`);
  cookies = await tab.context().cookies();
  await tab.close();
});
after(() => browser.close());

async function passes(t, flags, moves) {
  const { start } = installation(t);
  const url = await listen(t, loggedInProxy(GITEA_URL, cookies));
  const model = await listen(t, scriptedModel(moves, /(?<=issues\/1">)Printer jams/));
  const { code, stdout } = await start([...STORY, "--base-url", url, ...flags], model).ended;
  assert.equal(code, 0, stdout);
}

test("the actor opens an issue in the browser", async (t) => {
  await passes(t, ["--browser"], [
    { action: "GO", text: "/ada/first/issues" },
    { action: "CLICK", control: /^<link[^>]*>New Issue/ },
    { action: "FILL", control: /^<textbox[^>]*"Title"/, text: "Printer jams" },
    { action: "CLICK", control: /^<button[^>]*>Create Issue/ },
    { action: "GO", text: "/ada/first/issues" },
  ]);
});

test("through HTTP the actor sees that issue, in a page that is not cut", async (t) => {
  await passes(t, [], [{ action: "GET", path: "/ada/first/issues" }]);
});

test("each selector of a crawl finds exactly its element in Playwright", async (t) => {
  const { start } = installation(t);
  const url = await listen(t, loggedInProxy(GITEA_URL, cookies));
  const { stdout } = await start(["contract", "crawl", `${url}/ada/first/issues`, "--max-pages=30", "--json"]).ended;
  const listing = JSON.parse(stdout);
  assert.equal(listing.pages.length, 30);
  t.diagnostic(`30 pages: ${JSON.stringify(await checkSelectors(await browser.newPage(), listing))}`);
  assert.equal((await fetch(`${url}/user/settings`, { redirect: "manual" })).status, 200, "the user is still logged in");
});
