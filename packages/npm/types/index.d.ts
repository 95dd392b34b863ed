/// <reference lib="esnext.disposable" />

/**
 * The types of your aliases' rows. Until you declare some, any alias and any field is allowed.
 *
 * ```ts
 * declare module "setpiece" {
 *   interface Records { owner: User; orders: Order[] }
 * }
 * ```
 */
export interface Records {}

type DeclaredRecords = keyof Records extends never ? Record<string, any> : Records;

/** An alias, or one copy of an alias that has a `_count`, such as `clerks[0]`. */
export type Alias = (keyof DeclaredRecords & string) | `${keyof DeclaredRecords & string}[${number}]`;

/** New values for some of a recipe's variables. */
export type Variables = Record<string, unknown>;

/** What it takes to act as one user. */
export interface Login {
  /** The headers that log a request in. The cookies are one of them. */
  headers: Record<string, string>;
  /** Cookies and local storage, as Playwright takes them. */
  storageState: {
    cookies: {
      name: string;
      value: string;
      domain: string;
      path: string;
      expires: number;
      httpOnly: boolean;
      secure: boolean;
      sameSite: "Strict" | "Lax" | "None";
    }[];
    origins: { origin: string; localStorage: { name: string; value: string }[] }[];
  };
}

/** One instance of a scenario. */
export interface Data {
  /** The instance's id, which is the recipe's `{{testRunId}}`. */
  id: string;
  /** The recipe's `{{testRunShortId}}`. */
  shortId: string;
  scenario: string;
  /** Where the app runs. */
  baseURL: string | undefined;
  /** Each alias's row, or its list of rows. Reading an unknown or uncertain alias throws. */
  records: DeclaredRecords;
  /** The values of the recipe's variables. */
  variables: Record<string, any>;
  /** All rows by model, as the endpoint returned them. */
  refs: Record<string, any>;
  /** The `auth` that the endpoint returned. */
  auth: any;
  /** The `metadata` that the endpoint returned. */
  metadata: any;
  /** The login of the record with this alias. With none, the login that a test starts with. */
  login(alias?: Alias): Promise<Login>;
}

export interface Instance extends Data, AsyncDisposable {
  /**
   * Resolves when the data is gone, and rejects if it cannot be removed. With `failed`, the data is
   * kept if `SETPIECE_KEEP_ON_FAILURE` says so.
   */
  down(outcome?: { failed?: boolean }): Promise<void>;
}

export interface UpOptions {
  variables?: Variables;
  /** The name of the test, which `setpiece ls` shows. */
  test?: string;
}

/** Makes an instance. It is removed by `down()`, or else when this process ends. */
export function up(scenario: string, options?: UpOptions): Promise<Instance>;
