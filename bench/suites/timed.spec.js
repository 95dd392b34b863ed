// The same tests, with their user from Setpiece or from a hand-written fixture.

import { randomUUID } from "node:crypto";
import { test as plain } from "@playwright/test";
import { test as withSetpiece } from "setpiece/playwright";
import { createUser, pause, removeUser } from "./factories.js";

const FIXTURES = {
  setpiece: withSetpiece.extend({ scenario: "user", user: ({ data }, use) => use(data.records.user) }),
  "hand-written": plain.extend({
    user: async ({}, use) => {
      const user = await createUser({ email: `${randomUUID()}@example.test` });
      await use(user);
      await removeUser(user);
    },
  }),
};
const test = FIXTURES[process.env.FIXTURE];

test.describe.configure({ mode: "parallel" });

for (let number = 0; number < Number(process.env.TESTS); number++) {
  test(`test ${number}`, async ({ user }) => {
    test.expect(user.email).toContain("@");
    await pause("TEST_MS");
  });
}
