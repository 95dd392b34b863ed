// The post step: tears down whatever the main step asked for.

import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { command, messageOf, state } from "./runner.js";
import { isEmbedded, parse, setpiece } from "./setpiece.js";

/** GitHub ends a cancelled job after five minutes, and one more `down` may take 30 s. */
const PATIENCE_MS = 4 * 60_000;

/** @param {{ status: string, tearingDown: boolean, possibleLeak: boolean }} instance */
const awaitsReply = ({ status, tearingDown, possibleLeak }) => tearingDown && (status === "REQUESTED" || possibleLeak);

/** @param {string} folder */
async function down(folder) {
  // A step may have emptied the runner's temporary folder.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const args = ["down", "--json", `--subject=${state("subject")}`, ...(state("app") ? [`--app=${state("app")}`] : [])];
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const { code, output, errors } = await setpiece(args, join(folder, "down.json"));
    if (code === 0) return console.log("No data of this step is left.");
    if (!isEmbedded() || !output) throw new Error(errors || "setpiece was killed");
    // With no server, an `up` still in flight would die with the job.
    if (parse(output).some(awaitsReply) && Date.now() < deadline) continue;
    // A server would go on trying, but this machine may be thrown away with the teardown token.
    process.exitCode = 1;
    return command("error", errors);
  }
}

const folder = state("folder");
if (state("subject")) await down(folder).catch((error) => command("warning", messageOf(error)));
if (folder) rmSync(folder, { recursive: true, force: true });
