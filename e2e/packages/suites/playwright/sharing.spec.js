import { expect, test as base } from "setpiece/playwright";

const test = base.extend({ workerScenario: ["overdue", { scope: "worker" }], workerVariables: [{ cents: 5 }, { scope: "worker" }] });
let sharedId;

test.describe(() => {
  test.beforeAll(({ data }) => {
    sharedId = data.id;
  });

  for (const name of ["first", "second"]) {
    test(`the ${name} test has the worker's instance`, async ({ data, request }) => {
      expect(data.id).toBe(sharedId);
      expect((await (await request.get("/orders")).json())[0].cents).toBe(5);
    });
  }
});

test.describe(() => {
  test.use({ scenario: "shop", storageState: { cookies: [], origins: [] } });
  test.afterAll(({ data }) => expect(data.id).toBe(sharedId));

  test("a test's own scenario and storage state win", async ({ data, request }) => {
    expect(data.scenario).toBe("shop");
    expect((await request.get("/me")).status()).toBe(401);
  });
});

base("a test with no scenario is left alone", ({ baseURL, storageState }) => {
  expect([baseURL, storageState]).toEqual([undefined, undefined]);
});
