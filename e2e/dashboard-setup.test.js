// Setting an app up on the dashboard: from its URL to CI, and its settings afterwards.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { BROKEN, BYPASS, follow, onBothDatabases, press, recipes, see, signIn } from "./dashboard-support.js";
import { BINARIES, environment, listen, MARKUP, RECIPES, scratchFolder, SECRET } from "./support.js";

const refusalBeside = (page, field) => page.locator(`label:has([name=${field}]) + [role=alert]`).innerText();
const asFile = (buffer) => ({ name: "recipes.json", mimeType: "application/json", buffer });

onBothDatabases("a refusal stands beside its field, and all that was typed stays", { proxy: true }, async (t, start) => {
  const stage = await start({ bare: true });
  const page = await signIn(t, stage);
  await follow(page, "Add an app");
  await page.getByLabel("Name").fill("shop");
  await page.getByText("Custom headers").click();
  await page.getByLabel("One on each line").fill(`x-bypass: ${BYPASS}`);
  await page.getByLabel("Shared secret").fill("not-the-shops-secret");
  await page.getByLabel("SDK endpoint URL").fill(await listen(t, (_, response) => response.writeHead(401).end()));
  await press(page, "Connect");
  assert.match(await refusalBeside(page, "url"), /answered 401.*First check the URL's path/);
  await page.getByLabel("SDK endpoint URL").fill(stage.endpoint);
  await press(page, "Connect");
  const advice = await refusalBeside(page, "secret");
  assert.match(advice, /The shared secret is wrong/);
  assert.doesNotMatch(advice, /`|--|setpiece /);
  await page.getByLabel("Shared secret").fill(SECRET);
  await press(page, "Connect");
  await see(page, "item, cents, paid, shopId");
  assert.equal(stage.calls.at(-1).headers["x-bypass"], BYPASS);

  const windows1252 = Buffer.from(readFileSync(RECIPES, "utf8").replace("Teapot", "Théière"), "latin1");
  for (const [buffer, words] of [[windows1252, /is not UTF-8/], [Buffer.alloc(17 << 20, " "), /16 MiB at most/]]) {
    await page.getByLabel("Choose a file").setInputFiles(asFile(buffer));
    await press(page, "Upload recipes");
    assert.match(await page.getByRole("alert").innerText(), words);
  }
  await page.getByLabel("Choose a file").setInputFiles(asFile(Buffer.concat([readFileSync(RECIPES), Buffer.alloc(12 << 20, "\n")])));
  await press(page, "Upload recipes");
  await see(page, "Scenarios stored: 2");

  await page.getByLabel("Or paste its JSON").fill("half a recipe");
  await press(page, "Discover again");
  await see(page, "The endpoint answered.");
  await press(page, "Start dry run");
  await see(page, "The dry run of standard passed");
  await see(page, "The text above has not been uploaded");
  assert.equal(await page.getByLabel("Or paste its JSON").inputValue(), "half a recipe");
});

onBothDatabases("an upload goes to the snapshot that is open, once, and its scenario's page tells what it changed", {}, async (t, start) => {
  const stage = await start();
  await stage.api("POST", "/apps/shop/snapshots/next/begin");
  const page = await signIn(t, stage, "/ui/apps/shop?snapshot=next");
  await follow(page, "Upload to this snapshot");
  await see(page, "also replaces the recipes of the pending one");
  const file = recipes();
  file.recipes[0].create.Order[1].cents = 1;
  await page.getByLabel("Or paste its JSON").fill(JSON.stringify(file));
  await press(page, "Upload recipes");
  await see(page, "standard: field cents of Order 2 was changed");
  assert.deepEqual((await stage.api("GET", "/apps/shop/snapshots/next/diff")).changedScenarios, ["standard"]);
  await page.reload();

  stage.acts.up = BROKEN;
  await press(page, "Start dry run");
  await see(page, "It may have left rows behind");
  await follow(page, "See its calls");
  await see(page, "Data may be left behind");
  await page.goBack();
  await see(page, "The dry run of standard failed");
  Object.assign(stage.acts, { up: undefined, down: BROKEN });
  await press(page, "Start dry run");
  await see(page, "it came up, but its teardown failed");
  const uploads = (await stage.api("GET", "/audit")).filter(({ action }) => action === "recipes.upload");
  assert.deepEqual([uploads.length, stage.calls.filter(({ action }) => action === "up").length], [2, 2]);

  await page.goto("/ui/apps/shop?snapshot=next");
  await follow(page, "standard");
  for (const words of ["Kettle", "→ shop", "company.name", "its teardown failed", "up failed", "Field cents of Order 2 was changed", "by ada"]) await see(page, words);
  await follow(page, "Audit");
  await see(page, "to the snapshot next; added or changed: standard");
});

onBothDatabases("the command and the workflows work when pasted", { proxy: true }, async (t, start) => {
  const stage = await start();
  const name = `it's $(false) $HOME "a": #1 ${MARKUP}`;
  await stage.api("POST", "/apps/shop/recipes", [{ ...recipes().recipes[0], name }]);
  await stage.api("POST", "/apps/shop/deployments", { name: "staging", url: `${stage.endpoint}/staging` });
  await stage.api("DELETE", "/apps/shop/deployments/default?wait=30");
  const page = await signIn(t, stage, "/ui/apps/shop/setup");
  await press(page, "Start dry run");
  await follow(page, "use it in CI");
  await page.getByLabel("Name").fill("github");
  await press(page, "Make token");
  const token = await page.locator(".secret").innerText();

  const folder = scratchFolder(t);
  const clean = environment({ HOME: folder, ...(stage.certificate && { SSL_CERT_FILE: stage.certificate }) });
  const run = async (script, env) => (await promisify(execFile)("bash", ["-ec", script], { cwd: folder, env: { ...clean, ...env } })).stdout.trim();
  const yaml = async (id) => load(await page.locator(id).textContent());
  const ids = [await run(await page.locator("#shell").innerText())];

  // The archive holds a link to this build, and the jobs find `setpiece` nowhere else.
  await run(`mkdir release && ln -s "$BUILT" release/setpiece && tar -czf release.tar.gz release`, { BUILT: join(BINARIES, "setpiece") });
  const job = { SETPIECE_TOKEN: token, SETPIECE_ARCHIVE: `file://${folder}/release.tar.gz`, PATH: process.env.PATH, TMPDIR: folder };
  const [, install, tests] = (await yaml("#github")).jobs.test.steps;
  await run(install.run, { ...job, RUNNER_TEMP: folder, GITHUB_PATH: "path" });
  const PATH = `${readFileSync(join(folder, "path"), "utf8").trim()}:${job.PATH}`;
  ids.push(await run(tests.run, { ...tests.env, ...job, PATH, GITHUB_RUN_ID: "4711" }));
  const { script, variables } = (await yaml("#gitlab")).test;
  ids.push(await run(script.join("\n"), { ...variables, SCENARIO: variables.SCENARIO.replaceAll("$$", () => "$"), ...job, CI_JOB_ID: "4712" }));

  for (const id of ids) {
    const { scenario, deployment, status, requestedBy } = await stage.api("GET", `/instances/${id}`);
    assert.deepEqual([scenario, deployment, status, requestedBy], [name, "staging", "DOWN_SUCCESS", "github"]);
  }
  assert.ok((await page.locator("#github").innerText()).includes(stage.address));
  await page.reload();
  assert.ok(!(await page.content()).includes(token));
  await press(page, "Revoke");
  await see(page, "The token was revoked");
  assert.equal((await stage.api("GET", "/apps", undefined, token)).status, 401);
});

onBothDatabases("an app's URL, pools and secret can be changed, and it can be removed", {}, async (t, start) => {
  const stage = await start();
  const page = await signIn(t, stage, "/ui/apps/shop/settings");
  await page.getByText("Change or remove default").click();
  await page.getByLabel("SDK endpoint URL").first().fill(await listen(t, () => {}));
  await press(page, "Save");
  assert.match(await refusalBeside(page, "url"), /no usable answer within 8 s/);
  await page.getByLabel("SDK endpoint URL").first().fill(`${stage.endpoint}/moved`);
  await press(page, "Save");
  await see(page, "The deployment was saved");
  assert.deepEqual([stage.calls.at(-1).path, stage.calls.at(-1).headers["x-bypass"]], ["/moved", BYPASS]);

  await press(page, "Set pool");
  await see(page, "of 2");
  await press(page, "Remove pool");
  await see(page, "The pool was removed");
  await stage.up();
  await press(page, "Remove app");
  await see(page, "tear the instances down and settle the leaks first");
  await page.getByLabel("New shared secret").fill("the-next-secret");
  await press(page, "Replace secret");
  await see(page, "The shared secret was replaced");
  assert.equal((await stage.api("POST", "/apps/shop/deployments/default/discover")).code, "invalid_signature");

  await page.getByText("Change or remove default").click();
  await press(page, "Remove deployment");
  await see(page, "None, so no instance can be made");
  await press(page, "Remove app");
  await see(page, "No apps yet");
});
