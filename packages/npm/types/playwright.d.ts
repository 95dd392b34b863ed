import type {
  Page,
  PlaywrightTestArgs,
  PlaywrightTestOptions,
  PlaywrightWorkerArgs,
  PlaywrightWorkerOptions,
  TestType,
} from "@playwright/test";
import type { Alias, Data, Variables } from "./index.js";

export { expect } from "@playwright/test";

export interface SetpieceOptions {
  /** Each test, and each retry, gets a new instance of this scenario. */
  scenario: string | undefined;
  variables: Variables;
}

export interface SetpieceWorkerOptions {
  /** A worker's tests share one instance of this scenario, unless they have a `scenario`. */
  workerScenario: string | undefined;
  workerVariables: Variables;
}

export interface SetpieceFixtures {
  /** The test's instance. */
  data: Data;
  /** Opens a page, in a context of its own, that is logged in as the record with this alias. */
  pageAs: (alias: Alias) => Promise<Page>;
}

export const test: TestType<
  PlaywrightTestArgs & PlaywrightTestOptions & SetpieceOptions & SetpieceFixtures,
  PlaywrightWorkerArgs & PlaywrightWorkerOptions & SetpieceWorkerOptions
>;
