// The packages with the app's database named in the project file.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PLAYWRIGHT, Project, PYTEST } from "./project.js";

const TABLES_RECIPE = `
recipes:
  - name: overdue
    login: owner
    create:
      shops: [{ _alias: shop }]
      users: [{ _alias: owner, email: "{{fake.internet.email}}", password: only-for-tests, shopId: { _ref: shop } }]
      orders: [{ _alias: orders, _count: 2, shopId: { _ref: shop } }]
`;

const LISTS_ORDERS = `
import { expect, test } from "setpiece/playwright";
test.use({ scenario: "overdue" });
for (const number of [1, 2, 3, 4]) {
  test("lists orders " + number, async ({ request, data }) => {
    const orders = await (await request.get("/orders")).json();
    expect(orders.map(({ id }) => id).sort()).toEqual(data.records.orders.map(({ id }) => id).sort());
  });
}
`;

const ADDS_A_SHOP = `
import sqlite3
import pytest

@pytest.mark.scenario("shop")
@pytest.mark.parametrize("number", range(4))
def test_adds_a_shop(data, number):
    with sqlite3.connect("shop.db") as database:
        database.execute("insert into shops values (?, 'Stray')", [f"stray-{number}"])
`;

export function database() {
  test("with no SDK, each test gets rows of its own, and its sessions go with them", async (t) => {
    const project = await Project.create(t);
    project.write("tables.yaml", TABLES_RECIPE);
    project.write("playwright/tables.spec.js", LISTS_ORDERS);
    project.configure({ url: undefined, database: "shop.db", recipes: "tables.yaml" });
    const { output } = await project.ok([...PLAYWRIGHT, "tables", "--workers=2"]);
    assert.match(output, /4 passed/);
    assert.doesNotMatch(output, /residue/i);
    assert.deepEqual(project.calls, []);
    await project.assertNothingLeft();
  });

  test("with an SDK, a suite names the rows that its tests have left", async (t) => {
    const project = await Project.create(t);
    project.configure({ database: "shop.db" });
    const clean = await project.ok([...PYTEST, "pytest/test_many.py", "-n2"]);
    assert.doesNotMatch(clean.output, /residue/i);

    project.write("pytest/test_stray.py", ADDS_A_SHOP);
    const { output } = await project.ok([...PYTEST, "pytest/test_stray.py"]);
    assert.match(output, /Residue: 4 rows in 1 table\.\s+shops: 4 rows/);
  });
}
