"""Sending a login's headers with Playwright's API requests, to the app's origin alone.

Playwright repeats a request's headers at each redirect, wherever that leads. So redirects within
the app are followed here, and Playwright takes over, without the headers, at the first that leaves it.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit, urlunsplit

from playwright.sync_api import APIRequestContext, APIResponse, Error, Request

from ._data import Login

REDIRECTS = (301, 302, 303, 307, 308)
MOST_REDIRECTS = 20
DEFAULT_PORTS = {"http": ":80", "https": ":443"}

Fetch = Callable[..., APIResponse]


class Call(NamedTuple):
    url: str
    options: dict[str, Any]


def origin_of(url: str) -> str:
    """Anything odd in the host, such as a user's name, stays, so such a URL is never taken for the app's."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(DEFAULT_PORTS.get(parts.scheme, ''))}"


def with_login_headers(headers: Mapping[str, str], login: Login) -> dict[str, str]:
    """A header that the request has already is kept, so a test can send a token of its own."""
    given = {name.lower() for name in headers}
    return {**headers, **{name: value for name, value in login.extra_headers.items() if name.lower() not in given}}


def without(headers: Mapping[str, str], names: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not re.fullmatch(names, name, re.IGNORECASE)}


def as_call(target: str | Request, options: dict[str, Any]) -> Call:
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(target, str):
        return Call(target, options)
    if not options.keys() & {"data", "form", "multipart"}:
        options["data"] = target.post_data_buffer
    return Call(target.url, {"method": target.method, "headers": target.headers, **options})


def redirected(call: Call, response: APIResponse) -> Call | None:
    """The call that a response redirects to, by the rules of the Fetch standard."""
    location = response.headers.get("location")
    if response.status not in REDIRECTS or not location:
        return None
    url = urljoin(response.url, location)
    options: dict[str, Any] = call.options | {"params": None}
    headers = without(options.get("headers", {}), "cookie")
    if origin_of(url) != origin_of(response.url):
        headers = without(headers, "authorization")
    method = options.get("method", "GET").upper()
    if (response.status <= 302 and method == "POST") or (response.status == 303 and method != "HEAD"):
        options |= {"method": "GET", "data": None, "form": None, "multipart": None}
        headers = without(headers, "content-.*")
    return Call(url, options | {"headers": headers})


def fetch_within_app(fetch: Fetch, call: Call, login: Login) -> tuple[APIResponse, Call | None]:
    """Sends a call with the login's headers. Returns the app's last answer, and the call that leaves the app."""
    __tracebackhide__ = True
    most = call.options.get("max_redirects", MOST_REDIRECTS)
    for _ in range(most + 1):
        headers = with_login_headers(call.options.get("headers", {}), login)
        # Playwright gets the URL as it was read here, so that it cannot find another host in it.
        url = urlunsplit(urlsplit(call.url))
        response = fetch(url, **call.options | {"headers": headers, "max_redirects": 0})
        following = redirected(call, response) if most > 0 else None
        if following is None or origin_of(following.url) != login.origin:
            return response, following
        call = following
    raise Error("Max redirect count exceeded")


def add_headers_to_requests(requests: APIRequestContext, login: Login, base_url: str) -> None:
    fetch = requests.fetch

    def fetch_logged_in(url_or_request: str | Request, **options: Any) -> APIResponse:
        call = as_call(url_or_request, options)
        url = urljoin(base_url, call.url)
        if origin_of(url) != login.origin:
            return fetch(url_or_request, **options)
        response, leaving = fetch_within_app(fetch, Call(url, call.options), login)
        return fetch(leaving.url, **leaving.options) if leaving else response

    def send(method: str, url: str, **options: Any) -> APIResponse:
        return fetch_logged_in(url, method=method, **options)

    vars(requests)["fetch"] = fetch_logged_in
    for method in ("delete", "get", "head", "patch", "post", "put"):
        vars(requests)[method] = partial(send, method.upper())
