import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "playwright",
  fullyParallel: true,
  use: {
    launchOptions: {
      // Unset, Playwright uses the browser that `npx playwright install chromium` gets.
      executablePath: process.env.CHROMIUM_PATH,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
    },
  },
});
