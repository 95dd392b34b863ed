import { writeFileSync } from "node:fs";
import { expect, test } from "setpiece/playwright";

test.use({ scenario: "overdue" });

test("it ends badly", async ({ request }) => {
  await expect(await request.get("/orders")).toBeOK();
  if (process.env.ENDING === "fail") throw new Error("it fails on purpose");
  if (process.env.ENDING === "time-out") test.setTimeout(300);
  writeFileSync("waiting", String(process.pid));
  await new Promise(() => {});
});

for (let number = 0; number < 5; number++) {
  test(`it passes ${number}`, async ({ request, data }) => {
    expect(await (await request.get("/orders")).json()).toEqual(data.records.orders);
  });
}
