import { appendFileSync } from "node:fs";
import { expect, test } from "setpiece/playwright";

test.use({ scenario: "overdue" });

for (let number = 0; number < 12; number++) {
  test.describe(`test ${number}`, () => {
    // Some want other variables than the test before them, so that some guesses are wrong.
    const cents = number % 3 === 0 ? 0 : 100;
    test.use({ variables: { cents } });

    test("has its own data", async ({ request, data }, testInfo) => {
      appendFileSync("used", `${data.id}\n`);
      expect(await (await request.get("/orders")).json()).toEqual(data.records.orders);
      expect(data.records).toMatchObject({ orders: [{ cents }, { cents }] });
      expect((await (await request.get("/me")).json()).id).toBe(data.records.owner.id);
      const clerk = await request.get("/me", { headers: (await data.login("clerk")).headers });
      expect((await clerk.json()).id).toBe(data.records.clerk.id);
      if (number === 4) expect(testInfo.retry, "this one passes at its second try").toBe(1);
    });
  });
}
