// Tries a crawl's selectors in Playwright.

import assert from "node:assert/strict";

/** @typedef {{ selector: string, position: string, parameter?: string, url?: string }} Element */
/** @typedef {{ url: string, links: Element[], forms: Element[], fields: Element[], buttons: Element[] }} Page */

/**
 * Fails unless each selector finds one element, which is the listed one. It gives their numbers by kind of selector.
 * @param {import("playwright-core").Page} tab
 * @param {{ origin: string, pages: Page[] }} listing
 */
export async function checkSelectors(tab, { origin, pages }) {
  const counts = { testId: 0, role: 0, css: 0 };
  for (const page of pages) {
    await tab.goto(origin + page.url);
    // An app that keeps a stream open never gets idle.
    await tab.waitForLoadState("networkidle", { timeout: 1000 }).catch(() => {});
    for (const element of [...page.links, ...page.forms, ...page.fields, ...page.buttons]) {
      const { selector, position, parameter } = element;
      const place = `${selector} on ${page.url}`;
      const names = await tab.locator(selector).evaluateAll((found) => found.map((it) => it.getAttribute("name")));
      assert.equal(names.length, 1, place);
      if (parameter) assert.equal(names[0], parameter, place);
      assert.equal(await tab.locator(position).count(), 1, `${position} on ${page.url}`);
      assert.equal(await tab.locator(selector).and(tab.locator(position)).count(), 1, `${place} is not ${position}`);

      if (selector.startsWith("[data-")) counts.testId += 1;
      else if (selector.startsWith("role=")) counts.role += 1;
      else counts.css += 1;
    }
  }
  return counts;
}
