// An actor for `setpiece story run --actor`: it opens the shop in a browser, logged in, and prints what it saw.

import { chromium } from "@playwright/test";
import config from "./playwright.config.js";

const browser = await chromium.launch(config.use?.launchOptions);
const page = await browser.newPage({ baseURL: process.env.SETPIECE_BASE_URL, storageState: process.env.SETPIECE_STORAGE_STATE });

const events = [];
// Like a person, it reloads a page that fails.
for (let tries = 0; tries < 3; tries++) {
  const response = await page.goto("/");
  events.push({ action: "Opens the home page", status: response?.status(), sees: await page.locator("body").innerText() });
  if (response?.ok()) break;
}
await browser.close();
console.log(JSON.stringify({ events }));
