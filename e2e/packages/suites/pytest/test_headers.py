import os
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from setpiece._browser_headers import add_by_fetching

pytestmark = pytest.mark.scenario("shop")
OTHER = os.environ["OTHER_URL"]


def via(url, status=302):
    return f"/go?status={status}&to={quote(url, safe='')}"


def cases(user):
    at_app = dict.fromkeys(["/", via(via("/end"))], f"{user} GET")
    return (at_app | dict.fromkeys([OTHER, via(OTHER), via(via(OTHER))], "nobody GET")).items()


def check_requests(request, user):
    for url, answer in cases(user):
        assert request.get(url).text() == answer, url
    assert request.post(via("/end", 307), data="hello").text() == f"{user} POST hello"
    assert request.post(via("/end", 303), data="hello").text() == f"{user} GET"
    assert request.post(via(OTHER, 307), data="hello").text() == "nobody POST hello"
    assert request.get(via("/end"), max_redirects=0).status == 302
    assert request.fetch("/", headers={"x-api-key": "mine"}).text() == "mine GET"


def check_page(page, user):
    """The page is at the app, before and afterwards."""
    for url, answer in cases(user):
        assert page.evaluate("async (url) => (await fetch(url)).text()", url) == answer, url
    for url, answer in reversed(cases(user)):
        assert page.goto(url).text() == answer, url


def test_page_and_page_as(page, page_as, new_context, data):
    for each, user in [(page, "owner"), (page_as("clerk"), "clerk")]:
        each.goto("/")
        check_page(each, user)
        check_requests(each.request, user)
        each.set_content(f'<iframe src="{via("/end")}"></iframe>')
        expect(each.frame_locator("iframe").locator("body")).to_have_text(f"{user} GET")
        with each.expect_popup() as popup:
            each.evaluate("(url) => void open(url)", via("/end"))
        expect(popup.value.locator("body")).to_have_text(f"{user} GET")
    assert new_context().new_page().goto(data.base_url).text() == "nobody GET"


@pytest.mark.browser_context_args(storage_state=None)
def test_the_way_for_other_browsers_in_chromium(page, page_as, context, data):
    assert page.goto("/").text() == "nobody GET"
    assert page_as("clerk").goto("/").text() == "clerk GET"
    add_by_fetching(context, data.login())
    check_page(page, "owner")
