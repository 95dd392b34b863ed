// A user's project: the example's files and the suites in suites/, with a shop of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { chromiumPath, environment, listen, ROOT, SECRET, startServer, startShop, until } from "../support.js";
import { INSTALLED, PATH, PYTHON } from "./install.js";

export const MODES = ["embedded", "with a server"];
export const BINARY = join(INSTALLED, "venv/bin/setpiece");
export const PLAYWRIGHT = [join(INSTALLED, "node_modules/.bin/playwright"), "test"];
export const PYTEST_WITH_BROWSER = [PYTHON, "-m", "pytest", "-q"];
export const PYTEST = [...PYTEST_WITH_BROWSER, "-p", "no:playwright"];

export class Project {
  /** Each `up` and `down` that has reached the endpoint, in order. */
  calls = [];
  /** A test may replace this, to delay a call or to answer in the shop's place. */
  intercept = async () => undefined;

  static async create(t, mode = "embedded") {
    const project = new Project();
    await project.#setUp(t, mode);
    return project;
  }

  async #setUp(t, mode) {
    this.t = t;
    this.folder = mkdtempSync(join(INSTALLED, "project-"));
    const filter = (path) => !/(node_modules|\.venv|__pycache__)$/.test(path);
    cpSync(join(ROOT, "examples/each-test"), this.folder, { recursive: true, filter });
    cpSync(join(import.meta.dirname, "suites"), this.folder, { recursive: true, filter });
    this.shop = await startShop(t, { SHOP_DATABASE: join(this.folder, "shop.db") });
    this.endpoint = await listen(t, (request, response) => this.#relay(request, response).catch(() => response.destroy()));
    this.configure();
    this.env = environment({ PATH, SETPIECE_HOME: join(this.folder, "home"), CHROMIUM_PATH: chromiumPath(), GITHUB_RUN_ID: "4711" });
    if (mode === "embedded") {
      this.env.SETPIECE_SDK_SECRET = SECRET;
    } else {
      const server = await startServer(t);
      Object.assign(this.env, { SETPIECE_URL: server.url, SETPIECE_TOKEN: server.token });
      await this.ok([BINARY, "app", "add", "shop", "--url", this.endpoint], { SETPIECE_SDK_SECRET: SECRET });
    }
  }

  async #relay(request, response) {
    const body = await text(request);
    const { action } = JSON.parse(body);
    if (action !== "discover") this.calls.push(action);
    const headers = { "x-signature": request.headers["x-signature"] };
    const askShop = () => fetch(this.shop.endpoint, { method: "POST", headers, body });
    const answer = (await this.intercept(action, askShop)) ?? (await askShop());
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  }

  configure(settings = {}) {
    const all = { url: this.endpoint, baseUrl: this.shop.url, recipes: "scenarios/", login: "login.yaml", ...settings };
    this.write("setpiece.yaml", JSON.stringify(all));
  }

  write(name, content) {
    writeFileSync(join(this.folder, name), content);
  }

  read(name) {
    const path = join(this.folder, name);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  /** The ids that the suites' tests have written down, one for each try of a test. */
  usedIds() {
    return this.read("used").split("\n").filter(Boolean);
  }

  /** Starts a command in a process group of its own, as a shell does. */
  start([program, ...args], variables = {}) {
    const child = spawn(program, args, { cwd: this.folder, env: { ...this.env, ...variables }, detached: true });
    const printed = { stdout: "", output: "" };
    child.stdout.on("data", (chunk) => (printed.stdout += chunk));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (printed.output += chunk));
    const isRunning = () => child.exitCode === null && child.signalCode === null;
    const kill = () => isRunning() && process.kill(-child.pid, "SIGKILL");
    const limit = setTimeout(kill, 180_000).unref();
    this.t.after(kill);
    const ended = once(child, "close").then(([code, signal]) => {
      clearTimeout(limit);
      return { code: code ?? signal, ...printed };
    });
    return { child, printed, ended };
  }

  async exits(code, command, variables) {
    const result = await this.start(command, variables).ended;
    assert.equal(result.code, code, result.output);
    return result;
  }

  ok(command, variables) {
    return this.exits(0, command, variables);
  }

  async instances() {
    return JSON.parse((await this.ok([BINARY, "ls", "--json", "--limit=200"])).stdout);
  }

  /** The rows are counted first, since an embedded command would clean up by itself. */
  async assertNothingLeft() {
    assert.equal(await this.shop.rows(), 0);
    const statuses = (await this.instances()).map(({ status }) => status);
    assert.deepEqual([...new Set(statuses)], ["DOWN_SUCCESS"]);
  }

  /** A helper outlives a test process that was killed, for as long as its teardowns take. */
  async untilNothingLeft() {
    const count = (action) => this.calls.filter((call) => call === action).length;
    await until("every up has had its down", async () => count("down") >= count("up") && (await this.shop.rows()) === 0, 60);
    await until("every teardown is stored", async () => (await this.instances()).every(({ status }) => status === "DOWN_SUCCESS"));
    await this.assertNothingLeft();
  }
}
