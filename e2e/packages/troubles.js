// What a user is told when data cannot be made or removed, and keeping the data of a test that fails.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BINARY, PLAYWRIGHT, Project, PYTEST } from "./project.js";

const PASSING = {
  Playwright: [...PLAYWRIGHT, "ending", "--grep=passes 0", "--workers=2"],
  pytest: [...PYTEST, "pytest/test_ending.py::test_it_passes[0]", "-n1"],
};
const FAILING = {
  Playwright: [...PLAYWRIGHT, "ending", "--grep=ends badly|passes 0", "--workers=2"],
  pytest: [...PYTEST, "pytest/test_ending.py::test_it_ends_badly", "pytest/test_ending.py::test_it_passes[0]", "-n1"],
};

async function refuseTeardowns(action) {
  if (action === "down") return Response.json({ error: "the token is not ours", code: "INVALID_REFS_TOKEN" }, { status: 403 });
}

export function troubles() {
  test("pytest fails a test whose marker has no name, and does not run it without data", async (t) => {
    const project = await Project.create(t);
    project.write("test_marker.py", 'import pytest\n@pytest.mark.scenario(name="shop")\ndef test_it(): pass\n');
    assert.match((await project.exits(1, [...PYTEST, "test_marker.py"])).output, /the marker takes one name/);
  });

  test("a Node script fails if the data that it has forgotten cannot be removed", async (t) => {
    const project = await Project.create(t);
    project.intercept = refuseTeardowns;
    const { output } = await project.exits(1, ["node", "--input-type=module", "--eval", 'import { up } from "setpiece"; await up("shop")']);
    assert.match(output, /test data was left behind/);
  });

  for (const runner of ["Playwright", "pytest"]) {
    test(`${runner} shows a failed \`up\` as its cause, and sends it once`, async (t) => {
      const project = await Project.create(t);
      project.configure({ lookAhead: true });
      project.intercept = async (action) => (action === "up" ? Response.json({ error: "the kiln is cold" }, { status: 500 }) : undefined);
      const { output } = await project.exits(1, PASSING[runner]);
      assert.match(output, /`overdue` did not come up: .*the kiln is cold/);
      assert.deepEqual(project.calls, ["up"]);
    });

    test(`${runner} fails a suite whose tests pass, if its data is not gone`, async (t) => {
      const project = await Project.create(t);
      project.configure({ lookAhead: true });
      project.intercept = refuseTeardowns;
      const { output } = await project.exits(1, PASSING[runner]);
      assert.match(output, /1 passed/);
      assert.match(output, /test data was left behind.\s+instance \S+ could not be torn down, and `setpiece leaks` lists it/);
    });

    test(`${runner} keeps the data of a test that fails, if it is asked to`, async (t) => {
      const project = await Project.create(t);
      const { output } = await project.exits(1, FAILING[runner], { ENDING: "fail", SETPIECE_KEEP_ON_FAILURE: "10m" });
      const [, id] = /Remove it: {2}setpiece down (\S+)/.exec(output);
      assert.equal(await project.shop.rows(), 5);
      const kept = (await project.instances()).find((instance) => instance.id === id);
      assert.match(kept.subject.test, /ends.badly/);
      assert.equal(Math.round((Date.parse(kept.expiresAt) - Date.now()) / 300_000), 2);
      await project.ok([BINARY, "down", id]);
      await project.assertNothingLeft();
    });
  }
}
