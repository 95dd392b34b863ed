import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { BINARIES, RECIPES, scratchFolder, startPythonShop, startServer } from "./support.js";

test("the official MCP client walks the whole authoring path", async (t) => {
  const [shop, server] = await Promise.all([startPythonShop(t), startServer(t)]);
  server.cli("app", "add", "shop", "--url", shop.endpoint);
  server.cli("recipes", "push", RECIPES);
  const client = new Client({ name: "test", version: "1" });
  const command = join(BINARIES, "setpiece");
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: server.env, cwd: scratchFolder(t) }));
  t.after(() => client.close());

  const used = new Set();
  const call = async (name, args, isError = false) => {
    used.add(name);
    const result = await client.callTool({ name, arguments: args });
    assert.equal(Boolean(result.isError), isError, result.content[0].text);
    return result.content[0].text;
  };
  const json = async (...args) => JSON.parse(await call(...args));

  const [{ id }] = await json("find_playbooks", { intent: "test the contract of my API" });
  assert.equal(id, "CONTRACT_ANCHOR");
  assert.ok("collection" in (await json("get_playbook", { id })).parameters);
  assert.ok("finally" in (await json("get_contract_schema", {})).properties);

  const spec = `${shop.url}/openapi.json`;
  const index = await json("parse_swagger", { spec });
  assert.ok(index.operations.length > 1 && !index.schemas);
  const digest = await json("parse_swagger", { spec, search: "post orders", details: true, page: 1 });
  assert.ok(digest.matchCount < digest.operationCount);
  const create = digest.operations.find(({ method, path }) => method === "POST" && path === "/orders");
  assert.deepEqual(digest.schemas[create.requestBody.schema.$ref].required, ["item", "cents"]);
  const scaffold = await call("create_scenario_from_swagger", { spec });
  assert.equal((await json("execute_scenario", { yaml: scaffold, scenario: "standard" })).outcome, "passed");

  const parameters = { resource: "order", collection: "/orders", field: "item", baseUrl: shop.url };
  const { artifactTemplate } = await json("instantiate_playbook", { id, parameters });
  const refused = await json("execute_scenario", { yaml: artifactTemplate, scenario: "standard" }, true);
  assert.equal(refused.checks[0].steps[0].actual, "422");

  const yaml = artifactTemplate.replaceAll("body: {", "body: { cents: 100,");
  const { problems } = await json("validate_scenario_yaml", { yaml: yaml.replace("{{id}}", "{id}") }, true);
  assert.match(problems[0].message, /would be sent as it is/);
  assert.equal((await json("validate_scenario_yaml", { yaml })).ok, true);
  const { path } = await json("create_scenario_from_yaml", { yaml });
  assert.match(path, /contracts\/order-lifecycle\.yaml$/);
  assert.equal((await json("execute_scenario", { file: path, scenario: "standard" })).outcome, "passed");

  const { pages } = await json("crawl_site", { url: `${shop.url}/orders`, scenario: "standard", skip: ["--help"] });
  assert.deepEqual(pages.map(({ url, status }) => [url, status]), [["/orders", 200]]);

  assert.deepEqual((await json("list_scenarios", {})).map(({ name }) => name), ["standard", "viewer"]);
  assert.match(await call("scenario_up", { scenario: "--help" }, true), /no scenario `--help`/);
  const instance = await json("scenario_up", { scenario: "viewer" });
  assert.equal(await shop.rows(), 2);
  assert.equal((await json("scenario_down", { id: instance.id })).status, "DOWN_SUCCESS");
  assert.equal(await shop.rows(), 0);
  assert.deepEqual(new Set((await client.listTools()).tools.map(({ name }) => name)), used);
});
