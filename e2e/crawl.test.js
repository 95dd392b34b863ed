// A crawl's selectors, tried in Playwright on a page that makes them hard to choose.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { checkSelectors } from "../examples/web-apps/tests/selectors.js";
import { environment, launchBrowser, listen, scratchFolder } from "./support.js";

const PAGE = `<!doctype html><meta charset=utf-8>
<style>.icon::before { content: "★" } .loud { text-transform: uppercase }</style>
<button data-testid=only>Save</button> <button data-testid=twice>Save</button> <button data-testid=twice>save</button>
<button data-cy='a "b" \\ >> c'>Odd id</button> <button>Say "hi" \\ >> there</button> <button>Non&nbsp;breaking
  space</button> <button class=icon>Star</button> <button>★Star</button> <button class=loud>Quiet</button> <button>日本語</button>
<button hidden>Shy</button> <button>Shy</button> <button style="visibility: hidden">Ghost</button> <button aria-hidden=true>Mute</button>
<div inert><button>Behind</button></div> <button>Behind</button> <button style="display: contents">Boxless</button> <button>Boxless</button>
<a href=#a><img alt=Logo></a> <a href=#b title=Tip></a> <a href=#c><div>Two</div><div>blocks</div></a> <a href=#d><svg><title>Icon</title></svg></a>
<svg><a href=#e><text y=20>Drawn</text></a></svg> <span role=button tabindex=0>Spanned</span> <a role=button>Not a link</a>
<form aria-label=Order id=1st><input name=id> <input name=action placeholder=Hint> <input name=children type=hidden>
  <label>Name <input name=name></label> <label for=p>Password</label><input id=p type=password> <input type=date aria-label=Name>
  <label><input type=radio name=size>Small</label> <label><input type=radio name=size>Large</label> <input type=file aria-label=Photo>
  <label>Colour <select><option>Red</select></label> <select multiple aria-label=Tags></select> <textarea title=Notes></textarea>
  <input list=l aria-label=City><datalist id=l></datalist> <input type=submit> <input type=reset value=Clear> <input type=image alt=Map>
</form>
<form><input name=id></form> <div contenteditable>Edit</div> <p id=dup><button></button></p> <p id=dup><button></button></p>
<details><summary>More</summary><button>Folded</button></details>
<x-card><template shadowrootmode=open><button></button><button data-testid=shadow>Inside</button><slot></slot></template><button></button><button></button></x-card>
<script>document.body.append(Object.assign(document.createElement("button"), { textContent: "From a script" }))</script>`;

test("each selector of a crawl finds exactly its element in Playwright", async (t) => {
  const url = await listen(t, (_, response) => response.setHeader("content-type", "text/html").end(PAGE));
  const env = environment({ SETPIECE_HOME: scratchFolder(t) });
  const { stdout } = await promisify(execFile)("setpiece", ["contract", "crawl", url, "--json"], { env });
  const listing = JSON.parse(stdout);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const tab = await browser.newPage();
  const counts = await checkSelectors(tab, listing);

  // With as many different selectors as elements, none is left out and none is found twice.
  const { links, forms, fields, buttons } = listing.pages[0];
  const selectors = new Set([...links, ...forms, ...fields, ...buttons].map((it) => it.selector));
  assert.equal(selectors.size, await tab.locator("a, button, form, input, select, textarea, summary, [role], [contenteditable]").count());
  assert.equal(counts.testId, 3);
  for (const name of ["From a script", "Quiet", "Shy", "Spanned"]) assert.ok(selectors.has(`role=button[name="${name}"]`), name);
  for (const selector of ['role=radio[name="Small"]', 'role=combobox[name="Colour"]', 'input[name="name"]']) assert.ok(selectors.has(selector), selector);
});
