// Playwright's `test`, with an instance for each test that names a scenario.

const { test: base, expect } = require("@playwright/test");
const { addHeadersToRequests } = require("./api-headers.js");
const { addHeadersToContext } = require("./browser-headers.js");
const { finish, tell } = require("./helper.js");
const { Instance } = require("./instance.js");

/**
 * @typedef {InstanceType<typeof Instance>} Held
 * @typedef {import("../types/playwright.js").SetpieceOptions & import("../types/playwright.js").SetpieceFixtures} Public
 * @typedef {{ _setpieceInstance: Held | undefined, _setpieceLogin: import("./instance.js").Login | undefined }} Private
 * @typedef {{ instance?: Held, hasFailed: boolean }} Worker
 * @typedef {import("../types/playwright.js").SetpieceWorkerOptions & { _setpieceWorker: Worker }} ForWorker
 * @typedef {import("@playwright/test").PlaywrightTestArgs & import("@playwright/test").PlaywrightTestOptions} Builtin
 */

/** @param {import("@playwright/test").TestInfo} testInfo */
function hasFailed({ status, expectedStatus }) {
  return (status === "failed" || status === "timedOut") && status !== expectedStatus;
}

/**
 * Playwright sets a test's fixtures up once more for each of these hooks, and has no public way to tell.
 * @param {import("@playwright/test").TestInfo & { _currentHookType?: () => string | undefined }} testInfo
 */
function isInHookForAllTests(testInfo) {
  const hook = testInfo._currentHookType?.();
  return hook === "beforeAll" || hook === "afterAll";
}

/**
 * @param {Held | undefined} instance
 * @param {string} fixture
 */
function required(instance, fixture) {
  if (instance) return instance;
  throw new Error(`\`${fixture}\` needs a scenario: add test.use({ scenario: "…" }), or for beforeAll and afterAll, \`workerScenario\``);
}

// The helper limits its own waits, so the fixtures that wait for it take nothing from a test's time-out.
/** @type {import("@playwright/test").Fixtures<Public & Private, ForWorker, Builtin, import("@playwright/test").PlaywrightWorkerArgs>} */
const fixtures = {
  scenario: [undefined, { option: true }],
  variables: [{}, { option: true }],
  workerScenario: [undefined, { option: true, scope: "worker" }],
  workerVariables: [{}, { option: true, scope: "worker" }],

  _setpieceWorker: [
    async ({}, use) => {
      /** @type {Worker} */
      const worker = { hasFailed: false };
      await use(worker);
      if (worker.instance) tell({ ...(await worker.instance.down(worker.hasFailed)), failures: [] });
      await finish();
    },
    { scope: "worker", timeout: 0, title: "setpiece worker" },
  ],

  _setpieceInstance: [
    async ({ scenario, variables, workerScenario, workerVariables, _setpieceWorker: worker }, use, testInfo) => {
      if (scenario && !isInHookForAllTests(testInfo)) {
        const wanted = { scenario, variables };
        // Playwright does not say which test comes next, and it most often wants the same.
        const suite = { workers: testInfo.config.workers, next: wanted };
        const instance = await Instance.up({ wanted, suite, test: testInfo.titlePath.join(" › ") });
        testInfo.annotations.push({ type: "setpiece", description: instance.data.id });
        await use(instance);
        // A teardown that has failed is reported when the worker ends, where no retry can hide it.
        const { notes } = await instance.down(hasFailed(testInfo));
        for (const note of notes) await testInfo.attach("setpiece", { body: note });
        tell({ notes, failures: [] });
      } else if (workerScenario) {
        const wanted = { scenario: workerScenario, variables: workerVariables };
        worker.instance ??= await Instance.up({ wanted, test: `worker ${testInfo.workerIndex}` });
        if (!isInHookForAllTests(testInfo)) testInfo.annotations.push({ type: "setpiece", description: worker.instance.data.id });
        await use(worker.instance);
        worker.hasFailed ||= hasFailed(testInfo);
      } else {
        await use(undefined);
      }
    },
    { auto: true, timeout: 0, title: "setpiece instance" },
  ],

  data: ({ _setpieceInstance: instance }, use) => use(required(instance, "data").data),
  baseURL: ({ baseURL, _setpieceInstance: instance }, use) => use(baseURL ?? instance?.data.baseURL),
  storageState: ({ storageState, _setpieceInstance: instance }, use) => use(instance?.defaultLogin?.storageState ?? storageState),

  // A test that sets a `storageState` of its own does not want the login, and so not its headers either.
  _setpieceLogin: [
    ({ storageState, _setpieceInstance: instance }, use) => {
      const login = instance?.defaultLogin;
      return use(storageState === login?.storageState ? login : undefined);
    },
    { box: true },
  ],

  context: async ({ context, baseURL, _setpieceLogin: login }, use) => {
    const stopAdding = await addHeadersToContext(context, login, baseURL);
    await use(context);
    await stopAdding();
  },

  request: async ({ request, baseURL, _setpieceLogin: login }, use) => {
    addHeadersToRequests(request, login, baseURL);
    await use(request);
  },

  pageAs: async ({ browser, baseURL, _setpieceInstance: instance }, use) => {
    /** @type {(() => Promise<void>)[]} */
    const cleanUps = [];
    await use(async (alias) => {
      const login = await required(instance, "pageAs").login(alias);
      const context = await browser.newContext({ storageState: login.storageState });
      cleanUps.push(() => context.close());
      cleanUps.push(await addHeadersToContext(context, login, baseURL));
      return context.newPage();
    });
    for (const cleanUp of cleanUps) await cleanUp();
  },
};

const test = base.extend(fixtures);

module.exports = { test, expect };
