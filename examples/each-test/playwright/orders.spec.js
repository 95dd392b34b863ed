import { expect, test } from "setpiece/playwright";

test.use({ scenario: "overdue" });

test("the owner and the clerk both see the unpaid orders", async ({ page, pageAs, data }) => {
  await page.goto("/");
  await expect(page.getByRole("heading")).toHaveText(`Hello, ${data.records.owner.name}`);

  const clerk = await pageAs("clerk");
  await clerk.goto("/");
  await expect(clerk.getByRole("heading")).toHaveText(`Hello, ${data.records.clerk.name}`);
  await expect(clerk.getByRole("listitem")).toHaveText(["Teapot: unpaid", "Teapot: unpaid"]);
});

test.describe("free orders", () => {
  test.use({ variables: { cents: 0 } });

  test("are listed too", async ({ request, data }) => {
    const orders = await (await request.get("/orders")).json();
    expect(orders).toEqual(data.records.orders);
    expect(orders[0].cents).toBe(0);
  });
});
