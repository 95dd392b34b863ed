// The helper by itself, for what a test runner cannot bring about on cue.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support.js";
import { PYTHON } from "./install.js";
import { BINARY, Project } from "./project.js";

const SHOP = { scenario: "shop" };
const LOOKING_AHEAD = { op: "up", wanted: SHOP, test: "a test", suite: { workers: 2, next: SHOP } };

function startHelper(project) {
  const { child, printed, ended } = project.start([BINARY, "helper"]);
  let lastId = 0;
  const send = (request) => {
    const id = ++lastId;
    child.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    const replies = () => printed.stdout.split("\n").slice(0, -1).map((line) => JSON.parse(line));
    return until("the helper answers", () => replies().find((reply) => reply.id === id));
  };
  return { child, send, ended };
}

/** Returns the id of the instance that is up and that no test has taken. */
function untilSpare(project) {
  const isSpare = ({ status, subject }) => status === "UP_SUCCESS" && !subject.test;
  return until("a spare is up", async () => (await project.instances()).find(isSpare)?.id);
}

export function helper() {
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    test(`an instance and its spare are removed after ${signal} of the helper`, async (t) => {
      const project = await Project.create(t);
      const { child, send } = startHelper(project);
      await send(LOOKING_AHEAD);
      await untilSpare(project);
      assert.equal(await project.shop.rows(), 6);
      child.kill(signal);
      await project.untilNothingLeft();
    });
  }

  test("an `up` that is in flight when the input closes is removed too", async (t) => {
    const project = await Project.create(t);
    const { child, send, ended } = startHelper(project);
    project.intercept = async (action) => {
      if (action !== "up") return;
      child.stdin.end();
      await sleep(300);
    };
    await send(LOOKING_AHEAD);
    assert.equal((await ended).code, 0);
    assert.deepEqual(project.calls, ["up", "down"]);
    await project.assertNothingLeft();
  });

  test("the death of the test process is noticed while a child of it holds the pipe", async (t) => {
    const project = await Project.create(t);
    const program = `import os, time, setpiece
setpiece.up("shop")
if os.fork():
    os.kill(os.getpid(), 9)
while not os.path.exists("go-on") and os.path.exists("setpiece.yaml"):
    time.sleep(0.05)`;
    const { ended } = project.start([PYTHON, "-c", program]);
    await until("the data is asked for", () => project.calls.length > 0);
    await project.untilNothingLeft();
    project.write("go-on", "");
    assert.equal((await ended).code, "SIGKILL");
  });

  test("a spare is handed over, unless it is near its expiry or has been torn down", async (t) => {
    const project = await Project.create(t, "with a server");
    const { send } = startHelper(project);
    const take = async () => (await send(LOOKING_AHEAD)).result.id;
    await take();
    const fresh = await untilSpare(project);
    assert.equal(await take(), fresh);

    const removed = await untilSpare(project);
    await project.ok([BINARY, "down", removed]);
    project.intercept = async (action, askShop) => {
      if (action === "up") return Response.json({ ...(await (await askShop()).json()), expiresInSeconds: 6 });
    };
    assert.notEqual(await take(), removed);

    const old = await untilSpare(project);
    await sleep(3500);
    assert.notEqual(await take(), old);
    assert.deepEqual((await send({ op: "finish" })).result, { notes: [], failures: [] });
    await project.assertNothingLeft();
  });

  test("a wrong request gets its cause, and the helper goes on", async (t) => {
    const project = await Project.create(t);
    const { send } = startHelper(project);
    const errorOf = async (wanted) => (await send({ op: "up", wanted })).error;
    project.write("scenarios/more.yaml", "recipes: [");
    assert.match(await errorOf(SHOP), /more.yaml:1/);
    project.write("scenarios/more.yaml", "recipes: [{ name: more, extends: shop, create: {} }]");
    assert.match(await errorOf({ scenario: 7 }), /a scenario and an alias must be text/);
    assert.match(await errorOf({ scenario: "shpo" }), /did you mean `shop`/);
    assert.match(await errorOf({ scenario: "overdue", variables: { cent: 0 } }), /did you mean `cents`/);
    assert.equal(await errorOf(SHOP), undefined);
    await send({ op: "finish" });
    await project.assertNothingLeft();
  });
}
