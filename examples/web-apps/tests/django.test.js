// A story in the browser and a crawl, against Django's admin site.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, listen, until } from "../../../e2e/support.js";
import { checkSelectors } from "./selectors.js";
import { installation, loggedInProxy, scriptedModel } from "./support.js";

const { DJANGO_URL, GALLERY_DATA } = process.env;
const HERE = "examples/web-apps";
const DATA = ["--url", `${DJANGO_URL}/api/autonoma`, "--recipes", `${HERE}/gallery/recipes.json`];
const STORY = ["story", "run", `${HERE}/stories/catalog/gallery`, "--browser", "--base-url", `${DJANGO_URL}/admin/`, "--scenario", "curator", ...DATA];
STORY.push("--upload", `${HERE}/contracts/dot.png`, "--json");
const MOVES = [
  { action: "CLICK", control: /^<link[^>]*picture\/add/ },
  { action: "FILL", control: /^<textbox[^>]*"Title"/, text: "Teapot" },
  { action: "UPLOAD", control: /^<button.*File/, text: "dot.png" },
  { action: "CLICK", control: /^<button[^>]*>Save</i },
];
const ROW = /<row>.*>Teapot<.*/;

/** The number of rows in all of the app's tables. */
function rows() {
  const count = `import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
tables = db.execute("select name from sqlite_master where type = 'table' and name not like 'sqlite%'").fetchall()
print(sum(db.execute(f"select count(*) from {name}").fetchone()[0] for (name,) in tables))`;
  return Number(execFileSync("python3", ["-c", count, join(GALLERY_DATA, "gallery.db")]));
}

/** Each of a browser's processes has its profile among its arguments. */
function browserProcesses(folder) {
  const all = execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" });
  return all.split("\n").filter((line) => line.includes(folder)).length;
}

test("a story that adds a picture passes, and fails once the app loses pictures", async (t) => {
  const { folder, start } = installation(t);
  const model = await listen(t, scriptedModel(MOVES, ROW));
  const before = rows();
  const run = async () => {
    const { code, stdout } = await start([...STORY, "--runs=4"], model).ended;
    const [{ satisfactory, judged, durationMs }] = JSON.parse(stdout).stories;
    t.diagnostic(`${satisfactory} of ${judged} satisfactory in ${durationMs} ms`);
    return { code, satisfactory, judged, rowsLeft: rows() - before, processes: browserProcesses(folder) };
  };
  assert.deepEqual(await run(), { code: 0, satisfactory: 4, judged: 4, rowsLeft: 0, processes: 0 });

  const bug = join(GALLERY_DATA, "lose-pictures");
  writeFileSync(bug, "");
  t.after(() => rmSync(bug));
  assert.deepEqual(await run(), { code: 1, satisfactory: 0, judged: 4, rowsLeft: 0, processes: 0 });
});

test("after SIGKILL no browser and no row is left", async (t) => {
  const { folder, start } = installation(t);
  const before = rows();
  let hasSaved = false;
  const hang = () => new Promise(() => (hasSaved = true));
  const { child, ended } = start([...STORY, "--runs=1"], await listen(t, scriptedModel(MOVES, ROW, hang)));
  await until("the picture is saved", () => hasSaved, 120);
  // They are the user, the session, the picture and its entry in the history.
  assert.equal(rows() - before, 4);
  const processes = browserProcesses(folder);
  assert.ok(processes > 1);

  child.kill("SIGKILL");
  const killedAt = Date.now();
  await ended;
  await until("the browser has ended", () => browserProcesses(folder) === 0, 10);
  t.diagnostic(`${processes} processes ended within ${Date.now() - killedAt} ms`);
  await until("the rows are gone", () => rows() === before);
  t.diagnostic(`the rows were gone within ${Date.now() - killedAt} ms`);
});

test("each selector of a crawl finds exactly its element in Playwright", async (t) => {
  const { start } = installation(t);
  const before = rows();
  const crawl = ["contract", "crawl", "--json"];
  const asCurator = await start([...crawl, `${DJANGO_URL}/admin/`, "--scenario", "curator", "--max-pages=3", ...DATA]).ended;
  assert.deepEqual([JSON.parse(asCurator.stdout).pages[0].title, rows()], ["Site administration | Django site admin", before]);

  // Playwright has to see the same data as the crawl, so both use one instance.
  const instance = JSON.parse((await start(["up", "curator", "--json", ...DATA]).ended).stdout);
  const url = await listen(t, loggedInProxy(DJANGO_URL, instance.auth.cookies));
  const listing = JSON.parse((await start([...crawl, `${url}/admin/`, "--max-pages=30"]).ended).stdout);
  assert.ok(listing.pages.some((page) => page.url === "/admin/gallery/picture/add/"));
  const browser = await launchBrowser();
  t.after(() => browser.close());
  t.diagnostic(`${listing.pages.length} pages: ${JSON.stringify(await checkSelectors(await browser.newPage(), listing))}`);
  await start(["down", instance.id]).ended;
  assert.equal(rows(), before);
});
