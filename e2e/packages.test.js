// The npm and Python packages, as a user gets them: packed, and installed in an empty folder with no Rust on the path.
// They are packed once, which is why the tests in packages/ share this process.

import { after, before, describe } from "node:test";
import { database } from "./packages/database.js";
import { endings } from "./packages/endings.js";
import { headerLogins } from "./packages/header-logins.js";
import { helper } from "./packages/helper.js";
import { install, uninstall } from "./packages/install.js";
import { suites } from "./packages/suites.js";
import { troubles } from "./packages/troubles.js";
import { usage } from "./packages/usage.js";

describe("the packages", { concurrency: 3 }, () => {
  before(install);
  after(uninstall);
  for (const declareTests of [suites, headerLogins, endings, troubles, usage, database, helper]) declareTests();
});
