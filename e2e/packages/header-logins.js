// A login that is a header reaches the app's origin, and no other.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { listen } from "../support.js";
import { PLAYWRIGHT, Project, PYTEST_WITH_BROWSER } from "./project.js";

const LOGIN = `
name: log in
steps:
  - { path: /login }
login:
  headers: { Authorization: "Bearer PLANTED-{{user.role}}", X-Api-Key: "PLANTED-{{user.role}}" }
`;

/** It redirects `/go?to=URL`, and otherwise says whose key it got, with the method and the body. */
function echo(seen) {
  return async (request, response) => {
    const body = await text(request);
    seen.push(JSON.stringify(request.headers));
    const query = new URL(request.url, "http://any").searchParams;
    const headers = { "access-control-allow-origin": "*", "content-type": "text/html" };
    if (query.has("to")) return response.writeHead(Number(query.get("status") ?? 302), { ...headers, location: query.get("to") }).end();
    const user = request.headers["x-api-key"]?.replace("PLANTED-", "") ?? "nobody";
    response.writeHead(200, headers).end(`${user} ${request.method} ${body}`.trim());
  };
}

const COMMANDS = {
  Playwright: [...PLAYWRIGHT, "headers", "--workers=1", "--reporter=list,./step-reporter.js"],
  pytest: [...PYTEST_WITH_BROWSER, "pytest/test_headers.py"],
};

export function headerLogins() {
  for (const [runner, command] of Object.entries(COMMANDS)) {
    test(`${runner} sends a header login to the app's origin alone`, async (t) => {
      const project = await Project.create(t);
      const [seenByApp, seenByOther] = [[], []];
      project.configure({ baseUrl: await listen(t, echo(seenByApp)) });
      project.write("login.yaml", LOGIN);
      const { output } = await project.ok(command, { OTHER_URL: await listen(t, echo(seenByOther)) });
      assert.match(seenByApp.join(), /Bearer PLANTED-clerk/);
      assert.ok(seenByOther.length >= 10);
      assert.doesNotMatch(seenByOther.join("\n"), /PLANTED/);
      assert.doesNotMatch(output, /PLANTED/);
      await project.assertNothingLeft();
    });
  }
}
