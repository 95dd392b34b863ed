import { up } from "setpiece";
import { test as base, expect } from "vitest";

const test = base.extend({
  data: async ({ task }, use) => {
    const data = await up("overdue", { test: task.name });
    await use(data);
    await data.down({ failed: task.result?.state === "fail" });
  },
});

test("the clerk sees the shop's orders", async ({ data }) => {
  const { headers } = await data.login("clerk");
  const response = await fetch(`${data.baseURL}/orders`, { headers });
  expect(await response.json()).toEqual(data.records.orders);
});
