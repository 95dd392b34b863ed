// Whole suites, in which each test has its own data and no row is left.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MODES, PLAYWRIGHT, Project, PYTEST, PYTEST_WITH_BROWSER } from "./project.js";

/** The result of each try of each test in Playwright's JSON report. */
function triesIn(suite) {
  const own = (suite.specs ?? []).flatMap((spec) => spec.tests.flatMap(({ results }) => results));
  return [...own, ...(suite.suites ?? []).flatMap(triesIn)];
}

async function assertEachHadItsOwn(project, count, nameOfTest) {
  await project.assertNothingLeft();
  const used = project.usedIds();
  assert.deepEqual([used.length, new Set(used).size], [count, count]);
  const instances = await project.instances();
  for (const id of used) {
    const { subject } = instances.find((instance) => instance.id === id);
    assert.equal(subject.id, "github-4711");
    assert.match(subject.test, nameOfTest);
  }
  return instances;
}

export function suites() {
  for (const mode of MODES) {
    test(`Playwright with 4 workers, retries, shards and two roles, ${mode}`, async (t) => {
      const project = await Project.create(t, mode);
      const command = ["npx", "--no-install", "playwright", "test", "many", "orders", "--workers=4", "--retries=1", "--reporter=json"];
      const shards = await Promise.all([1, 2].map((shard) => project.ok([...command, `--shard=${shard}/2`, `--output=results-${shard}`])));
      await assertEachHadItsOwn(project, 13, /^many.spec.js › /);

      const reports = shards.map(({ stdout }) => JSON.parse(stdout));
      const total = (name) => reports[0].stats[name] + reports[1].stats[name];
      assert.deepEqual([total("expected"), total("flaky")], [13, 1]);
      const reported = reports.flatMap(triesIn).map(({ annotations }) => annotations.find(({ type }) => type === "setpiece").description);
      for (const id of project.usedIds()) assert.ok(reported.includes(id), `${id} is in the report`);
    });

    test(`pytest with xdist and two roles, ${mode}`, async (t) => {
      const project = await Project.create(t, mode);
      const files = ["pytest/test_many.py", "pytest/test_orders.py"];
      const { output } = await project.ok([...PYTEST_WITH_BROWSER, "-n4", "--junitxml=junit.xml", ...files]);
      assert.match(output, /15 passed/);
      const instances = await assertEachHadItsOwn(project, 12, /test_many.py::test_it_has_its_own_data\[/);
      assert.equal(instances.length, 14, "pytest knows the next test, so no instance is made in vain");
      for (const id of project.usedIds()) assert.ok(project.read("junit.xml").includes(id), `${id} is in the report`);
    });
  }

  test("with one worker, an instance is gone before the next is made, unless the project file says otherwise", async (t) => {
    const project = await Project.create(t);
    await project.ok([...PYTEST, "pytest/test_many.py"]);
    assert.deepEqual(project.calls, Array(12).fill(["up", "down"]).flat());

    // No `down` is answered until the last test's instance is asked for, so a test that waited for one would hang.
    project.calls = [];
    project.configure({ lookAhead: true });
    let release;
    const lastUp = new Promise((resolve) => (release = resolve));
    project.intercept = async (action) => {
      if (project.calls.filter((call) => call === "up").length === 6) release();
      if (action === "down") await lastUp;
    };
    await project.ok([...PYTEST, "pytest/test_many.py", "-k", "overdue", "--timeout=25"]);
    await project.assertNothingLeft();
  });

  test("a worker's tests share a `workerScenario`, and a test with no scenario is left alone", async (t) => {
    const project = await Project.create(t);
    await project.ok([...PLAYWRIGHT, "sharing", "--workers=1"]);
    assert.deepEqual(project.calls, ["up", "up", "down", "down"]);
    await project.assertNothingLeft();
  });
}
