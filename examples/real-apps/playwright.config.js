import { defineConfig } from "@playwright/test";

export default defineConfig({
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 60_000 },
  use: {
    baseURL: process.env.APP_URL,
    // `setpiece run` writes this file, so every page starts logged in.
    storageState: process.env.SETPIECE_STORAGE_STATE,
    launchOptions: {
      executablePath: process.env.CHROMIUM_PATH,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
    },
  },
});
