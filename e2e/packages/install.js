// Packing the debug binary, and installing the packages from those files.

import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { BINARIES, environment, ROOT } from "../support.js";

export const INSTALLED = realpathSync(mkdtempSync(join(tmpdir(), "setpiece-packages-")));
export const PYTHON = join(INSTALLED, "venv/bin/python");
/** The programs of this machine, without Rust's and Setpiece's. */
export const PATH = join(INSTALLED, "path");

const DEVELOPMENT_PYTHON = join(ROOT, ".venv/bin/python");

async function run(program, args, variables = {}) {
  const { stdout } = await promisify(execFile)(program, args, { cwd: INSTALLED, env: environment({ PATH, ...variables }) });
  return stdout.trim();
}

function linkPrograms() {
  mkdirSync(PATH);
  const linked = new Set();
  for (const folder of [dirname(process.execPath), ...process.env.PATH.split(delimiter)].filter(existsSync)) {
    for (const name of readdirSync(folder)) {
      if (linked.has(name) || /^(cargo|rust|setpiece)/.test(name)) continue;
      symlinkSync(join(folder, name), join(PATH, name));
      linked.add(name);
    }
  }
}

async function installWithNpm(binary) {
  const archive = await run(join(ROOT, "scripts/pack-npm"), ["dist", binary]);
  writeFileSync(join(INSTALLED, "package.json"), "{}");
  await run("npm", ["install", "--save-dev", "--offline", "--no-audit", "--no-fund", archive]);
  // The test runners come from the repository, so that no registry is needed.
  for (const name of ["@playwright", "@types", "vitest", ".bin/playwright", ".bin/vitest", ".bin/tsc"]) {
    symlinkSync(join(ROOT, "node_modules", name), join(INSTALLED, "node_modules", name));
  }
}

async function installWithPip(binary) {
  const wheel = await run(join(ROOT, "scripts/pack-wheel"), ["dist", binary], { PYTHON: DEVELOPMENT_PYTHON });
  await run(DEVELOPMENT_PYTHON, ["-m", "venv", "--without-pip", "venv"]);
  await run(DEVELOPMENT_PYTHON, ["-m", "pip", "--python", PYTHON, "install", "--no-index", wheel]);
  const librariesOf = (python) => run(python, ["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]);
  writeFileSync(join(await librariesOf(PYTHON), "test-runners.pth"), await librariesOf(DEVELOPMENT_PYTHON));
}

export async function install() {
  linkPrograms();
  const binary = join(INSTALLED, "stripped");
  await run("strip", ["-o", binary, join(BINARIES, "setpiece")]);
  await Promise.all([installWithNpm(binary), installWithPip(binary)]);
  rmSync(binary);
}

export function uninstall() {
  rmSync(INSTALLED, { recursive: true, force: true, maxRetries: 5 });
}
