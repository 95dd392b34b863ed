// The other ways to use the packages: their command, `up`, and their types.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, until } from "../support.js";
import { INSTALLED, PYTHON } from "./install.js";
import { Project } from "./project.js";

/** Has the endpoint leave the orders out of its answer, which makes their alias uncertain. */
async function withoutOrders(action, askShop) {
  if (action !== "up") return undefined;
  const reply = await (await askShop()).json();
  return Response.json({ ...reply, refs: { ...reply.refs, Order: [] } });
}

export function usage() {
  test("`npx setpiece` and `python -m setpiece` run the binary, and end as it does", async (t) => {
    const project = await Project.create(t);
    await project.exits(127, ["sh", "-c", "command -v cargo rustc setpiece || exit 127"]);
    for (const command of [["npx", "--no-install", "setpiece"], [PYTHON, "-m", "setpiece"]]) {
      await project.exits(7, [...command, "run", "shop", "--", "sh", "-c", "exit 7"]);
    }
    const { child, ended } = project.start([join(INSTALLED, "node_modules/.bin/setpiece"), "run", "shop", "--", "sh", "-c", "echo >ran; exec sleep 99"]);
    await until("the command runs", () => project.read("ran"));
    child.kill("SIGTERM");
    assert.equal((await ended).code, "SIGTERM");
    await project.assertNothingLeft();
  });

  test("the Vitest example passes", async (t) => {
    const project = await Project.create(t);
    await project.ok([join(INSTALLED, "node_modules/.bin/vitest"), "run", "--dir=vitest"]);
    await project.assertNothingLeft();
  });

  for (const command of [["node", "script.cjs"], [PYTHON, "script.py"]]) {
    test(`\`up\` works in ${command[1]}, and what it forgets is removed when it ends`, async (t) => {
      const project = await Project.create(t);
      project.intercept = withoutOrders;
      await project.ok(command);
      await project.assertNothingLeft();
      const { output } = await project.exits(1, command, { SETPIECE_URL: "nonsense" });
      assert.match(output, /the setpiece helper ended with code 2\s+error: SETPIECE_URL must be/);
    });
  }

  test("the types take what is right and refuse what is wrong", async (t) => {
    const project = await Project.create(t);
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node", "--skipLibCheck"];
    await project.ok([join(INSTALLED, "node_modules/.bin/tsc"), ...flags, "typed.mts", "typed.cts"]);
    const cache = `--cache-dir=${join(ROOT, ".mypy_cache/packages")}`;
    await project.ok([PYTHON, "-m", "mypy", "--strict", cache, "script.py"]);
  });
}
