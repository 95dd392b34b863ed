// `up`, for any test runner or script.

const { tell } = require("./helper.js");
const { Instance } = require("./instance.js");

/** @type {typeof import("../types/index.js").up} */
async function up(scenario, { variables, test } = {}) {
  const instance = await Instance.up({ wanted: { scenario, variables }, test });
  const down = async ({ failed = false } = {}) => tell(await instance.down(failed));
  return { ...instance.data, down, [Symbol.asyncDispose]: () => down() };
}

module.exports = { up };
