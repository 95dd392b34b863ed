// Which texts must not appear in a job's log.

const SENSITIVE = /passw|passphrase|passcode|secret|token|credential|cookie|session|authorization|jwt|keys?$|hash(es)?$|^(auth|pass|pwd?|pin|t?otp)s?$/i;
/** In a record of a model such as `Token`, these fields are the token itself. */
const CONTENT = /^(value|code|data|raw|plaintext|content)$/i;
const URL_PASSWORD = /:\/\/[^\s/:@"]*:([^\s/?#"]+)@/g;
/** These say where a cookie applies. Masking a path of `/` would garble the whole log. */
const COOKIE_ATTRIBUTES = ["name", "url", "domain", "path", "expires", "maxAge", "sameSite"];
const SHORTEST_NUMBER = 4;

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>} Lists too.
 */
const hasEntries = (value) => typeof value === "object" && value !== null;

/**
 * @param {unknown} value
 * @param {boolean} isSecret Whether all of it is, or only what lies under a sensitive key.
 * @param {boolean} [inCookies]
 * @returns {string[]}
 */
function collect(value, isSecret, inCookies = false) {
  if (typeof value === "string") return isSecret ? [value] : Array.from(value.matchAll(URL_PASSWORD), ([, password = ""]) => password);
  if (typeof value === "number") return isSecret && String(value).length >= SHORTEST_NUMBER ? [String(value)] : [];
  if (!hasEntries(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    if (inCookies && COOKIE_ATTRIBUTES.includes(key)) return [];
    const isCookieList = key === "cookies" && Array.isArray(inner);
    // A list under a name such as `Session` is a model's records, and each has keys of its own.
    const isModel = !isCookieList && Array.isArray(inner) && hasEntries(inner[0]);
    if (isModel && !isSecret && SENSITIVE.test(key)) return inner.flatMap(collectFromSecretRecord);
    return collect(inner, isSecret || SENSITIVE.test(key), isCookieList || (inCookies && Array.isArray(value)));
  });
}

/**
 * @param {unknown} record An item of a list such as `tokens`.
 * @returns {string[]}
 */
function collectFromSecretRecord(record) {
  if (!hasEntries(record)) return collect(record, true);
  return Object.entries(record).flatMap(([key, inner]) => collect({ [key]: inner }, CONTENT.test(key)));
}

/**
 * The runner masks line by line, and `Bearer x` also gives away `x`.
 * @param {string[]} secrets
 */
export function masksFor(secrets) {
  const lines = secrets.flatMap((secret) => secret.split(/[\r\n]/)).map((line) => line.trim());
  return [...new Set(lines.flatMap((line) => [line, line.replace(/^(Bearer|Basic|Token) +/i, "")]))].filter(Boolean);
}

/** @typedef {{ cookies: { value: string }[], origins: { localStorage?: { value: string }[] }[] }} StorageState */

/** @param {Record<string, unknown> & { headers?: object, storageState?: StorageState }} instance */
export function credentialsOf({ auth, headers, storageState, resolvedVariables, refs, metadata }) {
  // A login contract gives these, which are not in `auth`.
  const items = [...(storageState?.cookies ?? []), ...(storageState?.origins ?? []).flatMap((origin) => origin.localStorage ?? [])];
  const login = [auth, { ...headers, Cookie: undefined }, items.map((item) => item.value)];
  return [...collect(login, true), ...collect([resolvedVariables, refs, metadata], false)];
}
