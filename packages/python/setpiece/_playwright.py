"""A logged-in `page`, and `page_as`, for suites that have pytest-playwright."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest
from playwright.sync_api import BrowserContext, Page

from ._browser_headers import add_headers_to_context
from ._data import Data, Login

OpenContext = Callable[[Data, Login | None], BrowserContext]


def marked_options(request: pytest.FixtureRequest) -> dict[str, Any]:
    marker = request.node.get_closest_marker("browser_context_args")
    return dict(marker.kwargs) if marker else {}


@pytest.fixture
def _setpiece_open_context(
    new_context: Callable[..., BrowserContext], browser_context_args: dict[str, Any], request: pytest.FixtureRequest
) -> Iterator[OpenContext]:
    # `new_context` refuses an option that the suite has set already.
    given = browser_context_args | marked_options(request)

    def open_context(data: Data, login: Login | None) -> BrowserContext:
        options = {}
        if "base_url" not in given and data.base_url:
            options["base_url"] = data.base_url
        if login and "storage_state" not in given:
            options["storage_state"] = login.storage_state
        context = new_context(**options)
        if login and "storage_state" in given:
            context.set_storage_state(login.storage_state)
        if login and login.extra_headers:
            add_headers_to_context(context, login, given.get("base_url", data.base_url), clean_ups)
        return context

    with ExitStack() as clean_ups:
        yield open_context


@pytest.fixture
def context(
    _setpiece_instance: Data | None,
    _setpiece_open_context: OpenContext,
    new_context: Callable[..., BrowserContext],
    request: pytest.FixtureRequest,
) -> BrowserContext:
    """pytest-playwright's `context`, which starts logged in if the test has a scenario."""
    data = _setpiece_instance
    if data is None:
        return new_context()
    # A test that sets a `storage_state` of its own does not want the login.
    wants_login = data._has_default_login and "storage_state" not in marked_options(request)
    return _setpiece_open_context(data, data.login() if wants_login else None)


@pytest.fixture
def page_as(setpiece_data: Data, _setpiece_open_context: OpenContext) -> Callable[[str], Page]:
    """Opens a page, in a context of its own, that is logged in as the record with this alias."""
    return lambda alias: _setpiece_open_context(setpiece_data, setpiece_data.login(alias)).new_page()
