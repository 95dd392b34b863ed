// Suites that end badly, and still leave no row.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support.js";
import { MODES, PLAYWRIGHT, Project, PYTEST } from "./project.js";

const RUNNERS = {
  Playwright: { command: [...PLAYWRIGHT, "ending", "--workers=2"], stopEarly: "--max-failures=1", interrupted: 130 },
  pytest: { command: [...PYTEST, "pytest/test_ending.py", "-n2"], stopEarly: "--maxfail=1", interrupted: 2 },
};

/** Starts a suite, and returns when one of its tests is waiting with its data in use. */
async function startAndWait(project, runner) {
  const running = project.start(runner.command, { ENDING: "wait" });
  const workerPid = Number(await until("a test is waiting", () => project.read("waiting"), 120));
  assert.ok((await project.shop.rows()) >= 5);
  return { ...running, workerPid };
}

const ENDINGS = {
  async "SIGKILL of a worker"(project, runner) {
    const { workerPid, ended } = await startAndWait(project, runner);
    process.kill(workerPid, "SIGKILL");
    assert.equal((await ended).code, 1);
    await project.untilNothingLeft();
  },

  async "SIGKILL of the runner"(project, runner) {
    const { child, ended } = await startAndWait(project, runner);
    child.kill("SIGKILL");
    // The workers of xdist go on with their tests for a while.
    project.write("go-on", "yes");
    assert.equal((await ended).code, "SIGKILL");
    await project.untilNothingLeft();
  },

  async "Ctrl-C"(project, runner) {
    const { child, ended } = await startAndWait(project, runner);
    process.kill(-child.pid, "SIGINT");
    assert.equal((await ended).code, runner.interrupted);
    await project.assertNothingLeft();
  },

  async "a test's time-out"(project, runner) {
    const { output } = await project.exits(1, runner.command, { ENDING: "time-out" });
    assert.match(output, /Test timeout of|Failed: Timeout/);
    await project.assertNothingLeft();
  },

  async "the first failure"(project, runner) {
    const { code, output } = await project.start([...runner.command, runner.stopEarly], { ENDING: "fail" }).ended;
    assert.notEqual(code, 0);
    assert.match(output, /stopped early after 1 maximum|stopping after 1 failures/);
    await project.assertNothingLeft();
  },
};

export function endings() {
  test("Playwright waits for a teardown that Ctrl-C has interrupted", async (t) => {
    const project = await Project.create(t);
    const { child, ended } = project.start([...RUNNERS.Playwright.command, "--grep=badly"], { ENDING: "fail" });
    let interrupting;
    project.intercept = async (action) => {
      if (action !== "down") return;
      // By then the worker of the failed test is ending, and is waiting for its helper.
      interrupting ??= sleep(500).then(() => process.kill(-child.pid, "SIGINT"));
      await sleep(2500);
    };
    assert.equal((await ended).code, 130);
    await project.assertNothingLeft();
  });

  for (const mode of MODES) {
    for (const [name, runner] of Object.entries(RUNNERS)) {
      for (const [ending, check] of Object.entries(ENDINGS)) {
        test(`${name} leaves no row after ${ending}, ${mode}`, async (t) => check(await Project.create(t, mode), runner));
      }
    }
  }
}
