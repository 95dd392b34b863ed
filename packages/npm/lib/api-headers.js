// Sending a login's headers with API requests, to the app's origin alone.
//
// Playwright repeats a request's headers at each redirect, wherever that leads. So redirects within
// the app are followed here, and Playwright takes over, without the headers, at the first that leaves it.

/**
 * @typedef {import("@playwright/test").APIRequestContext["fetch"]} Fetch
 * @typedef {{ url: string, options: NonNullable<Parameters<Fetch>[1]> }} Call
 * @typedef {import("./instance.js").Login} Login
 */

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 20;

/**
 * @param {Login | undefined} login
 * @returns {login is Login}
 */
const hasHeaders = (login) => Object.keys(login?.extraHeaders ?? {}).length > 0;

/**
 * A header that the request has already is kept, so a test can send a token of its own.
 * @param {Record<string, string>} headers
 * @param {Login} login
 */
function withLoginHeaders(headers, login) {
  const given = Object.keys(headers).map((name) => name.toLowerCase());
  const added = Object.entries(login.extraHeaders).filter(([name]) => !given.includes(name.toLowerCase()));
  return { ...headers, ...Object.fromEntries(added) };
}

/**
 * @param {Record<string, string> | undefined} headers
 * @param {RegExp} names
 */
const without = (headers, names) => Object.fromEntries(Object.entries(headers ?? {}).filter(([name]) => !names.test(name)));

/**
 * @param {Parameters<Fetch>[0]} target
 * @param {Call["options"]} options
 * @returns {Call}
 */
function asCall(target, options = {}) {
  if (typeof target === "string") return { url: target, options };
  const hasBody = [options.data, options.form, options.multipart].some((body) => body !== undefined);
  const body = hasBody ? {} : { data: target.postDataBuffer() ?? undefined };
  return { url: target.url(), options: { method: target.method(), headers: target.headers(), ...options, ...body } };
}

/**
 * The call that a response redirects to, by the rules of the Fetch standard.
 * @param {Call} call
 * @param {import("@playwright/test").APIResponse} response
 * @returns {Call | undefined}
 */
function redirected({ options }, response) {
  const status = response.status();
  const { location } = response.headers();
  if (!REDIRECTS.includes(status) || !location) return undefined;
  const url = new URL(location, response.url());
  const next = { ...options, params: undefined, headers: without(options.headers, /^cookie$/i) };
  if (url.origin !== new URL(response.url()).origin) next.headers = without(next.headers, /^authorization$/i);
  const method = (options.method ?? "GET").toUpperCase();
  if ((status <= 302 && method === "POST") || (status === 303 && method !== "HEAD")) {
    Object.assign(next, { method: "GET", data: undefined, form: undefined, multipart: undefined });
    next.headers = without(next.headers, /^content-/i);
  }
  return { url: url.href, options: next };
}

/**
 * Sends a call to the app with the login's headers, and follows its redirects for as long as they stay there.
 * @param {Fetch} fetch
 * @param {Call} call
 * @param {Login} login
 * @returns {Promise<{ response: import("@playwright/test").APIResponse, leaving?: Call }>}
 */
async function fetchWithinApp(fetch, call, login) {
  const most = call.options.maxRedirects ?? MOST_REDIRECTS;
  for (let followed = 0; followed <= most; followed++) {
    const headers = withLoginHeaders(call.options.headers ?? {}, login);
    const response = await fetch(call.url, { ...call.options, headers, maxRedirects: 0 });
    const next = most > 0 ? redirected(call, response) : undefined;
    if (!next || new URL(next.url).origin !== login.origin) return { response, leaving: next };
    call = next;
  }
  throw new Error("Max redirect count exceeded");
}

/**
 * `get`, `post` and the rest all call `fetch`, so only that is replaced.
 * @param {import("@playwright/test").APIRequestContext} requests
 * @param {Login | undefined} login
 * @param {string | undefined} baseURL
 * @returns {() => void} Undoes it.
 */
function addHeadersToRequests(requests, login, baseURL) {
  if (!hasHeaders(login)) return () => {};
  const fetch = requests.fetch.bind(requests);
  requests.fetch = async (target, options) => {
    const call = asCall(target, options);
    const url = URL.canParse(call.url, baseURL) ? new URL(call.url, baseURL) : undefined;
    if (url?.origin !== login.origin) return fetch(target, options);
    const { response, leaving } = await fetchWithinApp(fetch, { ...call, url: url.href }, login);
    return leaving ? fetch(leaving.url, leaving.options) : response;
  };
  return () => void (requests.fetch = fetch);
}

module.exports = { addHeadersToRequests, asCall, fetchWithinApp, hasHeaders, withLoginHeaders, without };
