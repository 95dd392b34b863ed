// The main step: brings the scenario up, and hands it to the steps that follow.

import { randomUUID } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { command, input, messageOf, save } from "./runner.js";
import { credentialsOf, masksFor } from "./secrets.js";
import { parse, setpiece } from "./setpiece.js";

const WRONG_USAGE = 2;

/** @param {string[]} secrets */
const mask = (secrets) => masksFor(secrets).forEach((text) => command("add-mask", text));

function readHeaders() {
  const lines = input("headers").split("\n").filter((line) => line.trim());
  return lines.map((line, number) => {
    const [, name, value] = /^\s*([^\s:=]+)\s*:(.*\S)\s*$/.exec(line) ?? [];
    if (!name) throw new Error(`header ${number + 1} of \`headers\` must be \`Name: value\``);
    return { name, value, variable: `SETPIECE_ACTION_HEADER_${number}` };
  });
}

async function up() {
  const headers = readHeaders();
  mask([input("token"), input("sdk-secret"), ...headers.map(({ value }) => value)]);
  if (!input("scenario")) throw new Error("the input `scenario` is required");

  // The run's id alone is shared by the jobs of a matrix, which must not tear down each other's data.
  const subject = `run:github-${process.env.GITHUB_RUN_ID}-${randomUUID()}`;
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), "setpiece-"));
  // Before `up`, so that the post step finds the instance even if this one never learns its id.
  save("STATE", { subject, folder });

  const instanceFile = join(folder, "instance.json");
  // With `=` and after `--`, a value that starts with a dash is still a value.
  const flags = [
    ...["deployment", "url", "snapshot", "recipes", "ttl"].filter(input).map((name) => `--${name}=${input(name)}`),
    ...headers.map(({ name, variable }) => `--header-env=${name}=${variable}`),
  ];
  const { code, output, errors } = await setpiece(
    ["up", "--output=json", `--subject=${subject}`, ...flags, "--", input("scenario")],
    instanceFile,
    Object.fromEntries(headers.map(({ variable, value }) => [variable, value])),
  );
  // Nothing was asked for, so there is nothing to tear down.
  if (code === WRONG_USAGE) save("STATE", { subject: "" });
  const instance = output ? parse(output) : undefined;
  if (instance) {
    mask(credentialsOf(instance));
    save("STATE", { app: instance.app });
  }
  if (code !== 0) throw new Error(errors || "setpiece was killed");
  if (errors) command("warning", errors);

  const storageState = join(folder, "storage-state.json");
  writeFileSync(storageState, JSON.stringify(instance.storageState), { mode: 0o600 });
  save("ENV", { SETPIECE_INSTANCE_ID: instance.id, SETPIECE_INSTANCE_FILE: instanceFile, SETPIECE_STORAGE_STATE: storageState });
  save("OUTPUT", { "instance-id": instance.id, "instance-file": instanceFile, "storage-state": storageState });
  console.log(`Instance ${instance.id} is up.`);
}

await up().catch((error) => {
  command("error", messageOf(error));
  process.exitCode = 1;
});
