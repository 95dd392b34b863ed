// Sending a login's headers with a browser's requests, to the app's origin alone.
//
// `extraHTTPHeaders` goes to every origin, and a header that `route.continue` adds follows a redirect
// to any origin. So neither is used.

const { addHeadersToRequests, asCall, fetchWithinApp, hasHeaders, withLoginHeaders, without } = require("./api-headers.js");

/**
 * @typedef {import("@playwright/test").BrowserContext} Context
 * @typedef {import("./instance.js").Login} Login
 * @typedef {{ frame: { id: string }, childFrames?: FrameTree[] }} FrameTree
 */

/**
 * @param {Context} context
 * @param {Login | undefined} login
 * @param {string | undefined} baseURL
 * @returns {Promise<() => Promise<void>>} Undoes it, since Playwright's UI mode uses a context again.
 */
async function addHeadersToContext(context, login, baseURL) {
  if (!hasHeaders(login)) return async () => {};
  const browser = context.browser();
  const isChromium = browser?.browserType().name() === "chromium";
  const stopForPages = await (isChromium ? addAtEachHop(browser, context, login) : addByFetching(context, login));
  const stopForRequests = addHeadersToRequests(context.request, login, baseURL);
  return async () => {
    stopForRequests();
    // The test may have closed the context or the browser itself.
    await stopForPages().catch(() => {});
  };
}

/**
 * Chromium can pause each hop of a redirect, and a header that is added there goes no further. This
 * is asked of the whole browser, because a popup sends its first request before its page is known.
 * @param {import("@playwright/test").Browser} browser
 * @param {Context} context
 * @param {Login} login
 */
async function addAtEachHop(browser, context, login) {
  const session = await browser.newBrowserCDPSession();
  /** @type {Map<string, Promise<boolean>>} */
  const isOursByFrame = new Map();
  session.on("Fetch.requestPaused", async ({ requestId, frameId, request }) => {
    if (!isOursByFrame.has(frameId)) isOursByFrame.set(frameId, isInContext(session, context, frameId));
    let headers;
    if ((await isOursByFrame.get(frameId)) && new URL(request.url).origin === login.origin) {
      // The browser adds the cookies itself.
      const all = withLoginHeaders(without(request.headers, /^cookie$/i), login);
      headers = Object.entries(all).map(([name, value]) => ({ name, value }));
    }
    // The page may have given the request up meanwhile.
    await session.send("Fetch.continueRequest", { requestId, headers }).catch(() => {});
  });
  await session.send("Fetch.enable", { patterns: [{ urlPattern: `${login.origin}/*` }] });
  return () => session.detach();
}

/**
 * A page or a worker is a target, which names its context. Most frames are only found in their page.
 * @param {import("@playwright/test").CDPSession} browserSession
 * @param {Context} context
 * @param {string} frameId
 */
async function isInContext(browserSession, context, frameId) {
  const targets = await browserSession.send("Target.getTargets").catch(() => undefined);
  const target = targets?.targetInfos.find(({ targetId }) => targetId === frameId);
  for (const page of context.pages()) {
    try {
      // Detaching would wait for the navigation that is paused here, so the session ends with its page.
      const session = await context.newCDPSession(page);
      if (target) return target.browserContextId === (await session.send("Target.getTargetInfo")).targetInfo.browserContextId;
      if (hasFrame((await session.send("Page.getFrameTree")).frameTree, frameId)) return true;
    } catch {
      // This page has just been closed.
    }
  }
  return false;
}

/**
 * @param {FrameTree} tree
 * @param {string} id
 * @returns {boolean}
 */
function hasFrame(tree, id) {
  return tree.frame.id === id || (tree.childFrames ?? []).some((child) => hasFrame(child, id));
}

/**
 * Other browsers show no hops, so Playwright sends the app's requests for them and hands the answer on.
 * @param {Context} context
 * @param {Login} login
 */
async function addByFetching(context, login) {
  const fetch = context.request.fetch.bind(context.request);
  /** @param {URL} url */
  const isApp = (url) => url.origin === login.origin;
  await context.route(isApp, async (route) => {
    const fetched = await fetchWithinApp(fetch, asCall(route.request()), login).catch(() => undefined);
    await (fetched ? route.fulfill({ response: fetched.response }) : route.abort());
  });
  return () => context.unroute(isApp);
}

module.exports = { addByFetching, addHeadersToContext };
