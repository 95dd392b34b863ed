import { defineConfig } from "@playwright/test";
import { expect, type SetpieceOptions, test } from "setpiece/playwright";

declare module "setpiece" {
  interface Records {
    owner: { email: string };
    clerks: { email: string }[];
  }
}

export default defineConfig<SetpieceOptions>({ use: { scenario: "shop" } });

test.use({ scenario: "overdue", variables: { cents: 0 } });
test("typed", async ({ data, pageAs, browser }) => {
  expect(data.records.owner.email.length).toBeGreaterThan(0);
  await pageAs("clerks[0]");
  await browser.newContext({ storageState: (await data.login()).storageState });
  // @ts-expect-error The row has no such field.
  void data.records.owner.mail;
  // @ts-expect-error There is no such alias.
  await pageAs("onwer");
});
