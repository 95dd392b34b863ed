// An instance that the helper has made, and the `data` that a test sees of it.

const { helper } = require("./helper.js");

/** @typedef {import("../types/index.js").Login & { extraHeaders: Record<string, string>, origin: string | null }} Login */

// Promises, `JSON.stringify` and assertion libraries look for these names on any object.
const PROBED = /^(then|toJSON|asymmetricMatch|nodeType|tagName|hasAttribute|length|[_$@].*)$/;

class Instance {
  #helper;

  /** @param {{ wanted: object, test?: string, suite?: object }} request */
  static async up(request) {
    const owner = helper();
    return new Instance(owner, await owner.send({ op: "up", ...request }));
  }

  /**
   * @param {ReturnType<typeof helper>} owner
   * @param {any} reply
   */
  constructor(owner, reply) {
    this.#helper = owner;
    /** @type {Login | undefined} */
    this.defaultLogin = reply.login ?? undefined;
    /** @type {import("../types/index.js").Data} */
    this.data = {
      id: reply.id,
      shortId: reply.shortId,
      scenario: reply.scenario,
      baseURL: reply.baseUrl ?? undefined,
      records: strictRecords(reply),
      variables: reply.variables ?? {},
      refs: reply.refs ?? {},
      auth: reply.auth,
      metadata: reply.metadata,
      login: async (alias) => {
        const { headers, storageState } = await this.login(alias);
        return { headers, storageState };
      },
    };
  }

  /**
   * @param {string} [alias]
   * @returns {Promise<Login>}
   */
  login(alias) {
    return this.#helper.send({ op: "login", instance: this.data.id, alias });
  }

  /**
   * @param {boolean} failed
   * @returns {Promise<import("./helper.js").Report>}
   */
  down(failed) {
    return this.#helper.send({ op: "down", instance: this.data.id, failed });
  }
}

/**
 * Reading an alias that is not there throws the helper's reason, where it would give `undefined`.
 * @param {{ records: object | null, uncertainRecords: Record<string, string>, unknownRecord: string }} reply
 */
function strictRecords({ records, uncertainRecords, unknownRecord }) {
  return new Proxy(records ?? {}, {
    get(target, alias) {
      if (typeof alias === "symbol" || alias in target) return Reflect.get(target, alias);
      if (Object.hasOwn(uncertainRecords, alias)) throw new Error(`the record \`${alias}\` is not certain: ${uncertainRecords[alias]}`);
      if (PROBED.test(alias)) return undefined;
      throw new Error(`there is no record \`${alias}\`: ${unknownRecord}`);
    },
  });
}

module.exports = { Instance };
