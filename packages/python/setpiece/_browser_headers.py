"""Sending a login's headers with a browser's requests, to the app's origin alone.

`extra_http_headers` goes to every origin, and a header that `route.continue_` adds follows a redirect
to any origin. So neither is used.
"""

from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from playwright.sync_api import Browser, BrowserContext, CDPSession, Error, Route

from ._api_headers import add_headers_to_requests, as_call, fetch_within_app, origin_of, with_login_headers, without
from ._data import Login


def add_headers_to_context(context: BrowserContext, login: Login, base_url: str, clean_ups: ExitStack) -> None:
    browser = context.browser
    if browser and browser.browser_type.name == "chromium":
        clean_ups.callback(detach, add_at_each_hop(browser, context, login))
    else:
        add_by_fetching(context, login)
    add_headers_to_requests(context.request, login, base_url)


def add_at_each_hop(browser: Browser, context: BrowserContext, login: Login) -> CDPSession:
    """Chromium can pause each hop of a redirect, and a header that is added there goes no further.

    This is asked of the whole browser, because a popup sends its first request before its page is known.
    """
    session = browser.new_browser_cdp_session()

    @cache
    def is_ours(frame_id: str) -> bool:
        return is_in_context(session, context, frame_id)

    def on_paused(event: Any) -> None:
        request = event["request"]
        answer = {"requestId": event["requestId"]}
        # The page may have given the request up meanwhile.
        with suppress(Error):
            if is_ours(event["frameId"]) and origin_of(request["url"]) == login.origin:
                # The browser adds the cookies itself.
                headers = with_login_headers(without(request["headers"], "cookie"), login)
                answer["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
            session.send("Fetch.continueRequest", answer)

    session.on("Fetch.requestPaused", on_paused)
    session.send("Fetch.enable", {"patterns": [{"urlPattern": f"{login.origin}/*"}]})
    return session


def detach(session: CDPSession) -> None:
    # The test may have closed the browser itself.
    with suppress(Error):
        session.detach()


def is_in_context(browser_session: CDPSession, context: BrowserContext, frame_id: str) -> bool:
    """A page or a worker is a target, which names its context. Most frames are only found in their page."""
    targets = {target["targetId"]: target for target in browser_session.send("Target.getTargets")["targetInfos"]}
    for page in context.pages:
        # This page may just have been closed.
        with suppress(Error):
            # Detaching would wait for the navigation that is paused here, so the session ends with its page.
            session = context.new_cdp_session(page)
            if frame_id in targets:
                own = session.send("Target.getTargetInfo")["targetInfo"]
                return bool(own["browserContextId"] == targets[frame_id].get("browserContextId"))
            if has_frame(session.send("Page.getFrameTree")["frameTree"], frame_id):
                return True
    return False


def has_frame(tree: Any, frame_id: str) -> bool:
    return tree["frame"]["id"] == frame_id or any(has_frame(child, frame_id) for child in tree.get("childFrames", []))


def add_by_fetching(context: BrowserContext, login: Login) -> None:
    """Other browsers show no hops, so Playwright sends the app's requests for them and hands the answer on."""
    fetch = context.request.fetch

    def handle(route: Route) -> None:
        try:
            response, _ = fetch_within_app(fetch, as_call(route.request, {}), login)
        except Error:
            route.abort()
        else:
            route.fulfill(response=response)

    context.route(lambda url: origin_of(url) == login.origin, handle)
