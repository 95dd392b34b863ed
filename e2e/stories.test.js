// Stories acted out in real Chromium through the chaos proxy, and their reports in the same browser.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { scriptedModel } from "../examples/web-apps/tests/support.js";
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

const LIVE_STORY = `
id: watch
domain: shop
version: 1
persona: { role: shop owner }
context: {}
intent: Watch my orders
satisfaction_criteria: [The page is live]
chaos:
  - { type: latency, delay_ms: 10, probability: 1 }
  - { type: error, target: /stock, code: 503, probability: 1 }
`;

/** An app whose page shows what comes from a stream that never ends, from a WebSocket, and from `/stock`. */
async function startLiveApp(t) {
  const server = createServer((request, response) => {
    if (request.url === "/stream") return response.setHeader("content-type", "text/event-stream").write("data: streamed\n\n");
    response.setHeader("content-type", "text/html").end(`<a href="http://${request.headers.host}/live">Watch</a>
      <p><i id=stream></i> <i id=socket></i> <i id=stock></i></p><p>${MARKUP.replaceAll("<", "&lt;")}</p>
      <script>if (location.pathname == "/live") {
        new EventSource("/stream").onmessage = ({ data }) => (stream.textContent = data);
        const connection = new WebSocket("ws://" + location.host + "/socket");
        connection.onopen = () => connection.send("ping");
        connection.onmessage = ({ data }) => (socket.textContent = data);
        fetch("/stock").then(({ status }) => (stock.textContent = status));
      }</script>`);
  });
  server.on("upgrade", (request, socket) => {
    // The suffix is fixed by RFC 6455, and 0x81 starts a frame of text.
    const accept = createHash("sha1").update(`${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
    socket.write(`HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
    socket.once("data", () => socket.end(Buffer.from([0x81, 4, ...Buffer.from("pong")])));
    socket.on("error", () => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("with --browser, streams and WebSockets pass the proxy, and the report has a screenshot of each step", async (t) => {
  const cwd = scratchFolder(t);
  writeFileSync(join(cwd, "watch.scenario.yaml"), LIVE_STORY);
  const moves = [{ action: "CLICK", control: /Watch/ }, { action: "WAIT" }];
  const model = { SETPIECE_LLM_URL: await listen(t, scriptedModel(moves, /streamed pong 503/)), SETPIECE_LLM_MODEL: "scripted" };
  const env = environment({ SETPIECE_HOME: scratchFolder(t), ...model });
  const run = ["story", "run", "watch.scenario.yaml", "--browser", "--runs=1", "--html=report.html", "--base-url", await startLiveApp(t)];
  await promisify(execFile)("setpiece", run, { cwd, env });

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 400, height: 800 } });
  await page.goto(pathToFileURL(join(cwd, "report.html")).href);
  await page.getByText("Trajectory 1").click();
  assert.deepEqual(await page.locator("img").evaluateAll((images) => images.map((it) => it.naturalWidth)), [1280, 1280, 1280]);
  assert.equal(await page.getByText("Injected: latency on GET /socket").count(), 1);
  assert.match(await page.locator("li").first().innerText(), /img src=x onerror/);
  assert.equal(await page.locator("#injected").count(), 0);
  assert.ok(await page.locator("html").evaluate((root) => root.scrollWidth <= root.clientWidth), "it fits a phone");
});
