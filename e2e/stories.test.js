// A story acted out in real Chromium through the chaos proxy, and its report in the same browser.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { chromiumPath, environment, launchBrowser, listen, MARKUP, RECIPES, ROOT, scratchFolder, SECRET, startShop } from "./support.js";

const STORY = `
id: see-orders
domain: ${JSON.stringify(MARKUP.replaceAll("/", ""))}
version: 1
persona: { role: shop owner }
context: {}
intent: See my orders
satisfaction_criteria: [${JSON.stringify(`The Teapot is unpaid ${MARKUP}`)}]
chaos: [{ type: error, code: 503, probability: 0.5 }]
`;

async function judge(request, response) {
  const { messages } = await json(request);
  const event = Number(/^Event (\d+).*Teapot: unpaid/m.exec(messages[1].content)?.[1] ?? 0);
  const content = JSON.stringify({ statement_1: { event, quote: "Teapot: unpaid", reason: `It shows ${MARKUP}`, is_true: event > 0 } });
  response.end(JSON.stringify({ choices: [{ message: { content } }] }));
}

test("a browser acts logged in through the proxy, and the report shows evidence as text", async (t) => {
  const [cwd, shop] = [scratchFolder(t), await startShop(t)];
  mkdirSync(join(cwd, ".scenarios/catalog"), { recursive: true });
  writeFileSync(join(cwd, ".scenarios/catalog/see-orders.scenario.yaml"), STORY);
  const model = { SETPIECE_LLM_URL: await listen(t, judge), SETPIECE_LLM_MODEL: "scripted" };
  const env = environment({ SETPIECE_HOME: scratchFolder(t), SETPIECE_SDK_SECRET: SECRET, CHROMIUM_PATH: chromiumPath(), ROOT, ...model });
  // Under this name the shop's cookie is for another host than the proxy's.
  const data = ["--scenario", "standard", "--url", shop.endpoint.replace("127.0.0.1", "localhost"), "--recipes", RECIPES];
  const actor = ["--actor", 'node "$ROOT/examples/playwright/actor.js"'];
  const run = async () => {
    const { stdout } = await promisify(execFile)("setpiece", ["story", "run", "--runs=1", "--seed=3", "--json", "--html=report.html", ...actor, ...data], { cwd, env });
    return JSON.parse(stdout).stories[0];
  };
  await run();
  const score = await run();
  assert.deepEqual([score.satisfactory, score.faultsInjected > 0, await shop.rows()], [1, true, 0]);

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 400, height: 800 } });
  await page.goto(pathToFileURL(join(cwd, "report.html")).href);
  assert.equal(await page.getByRole("img", { name: "Satisfaction in the last 2 runs" }).locator("circle").count(), 2);
  await page.getByText("Trajectory 1").click();
  await page.getByText(`It shows ${MARKUP}`).getByRole("link").click();
  assert.match(await page.locator("li:target").innerText(), /Teapot: unpaid/);
  assert.match(await page.locator("li").first().innerText(), /503 Service Unavailable/);
  assert.equal(await page.locator("#injected, img").count(), 0);
  assert.ok(await page.locator("html").evaluate((root) => root.scrollWidth <= root.clientWidth), "it fits a phone");
});
