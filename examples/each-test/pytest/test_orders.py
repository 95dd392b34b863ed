import json
from collections.abc import Callable
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import Page, expect
from setpiece import Data


@pytest.mark.scenario("overdue", cents=0)
def test_free_orders_are_listed_too(data: Data) -> None:
    orders = json.load(urlopen(Request(f"{data.base_url}/orders", headers=data.login("clerk").headers)))
    assert orders == data.records["orders"]
    assert orders[0]["cents"] == 0


@pytest.mark.scenario("shop")
def test_each_user_is_greeted(data: Data, page: Page, page_as: Callable[[str], Page]) -> None:
    page.goto("/")
    expect(page.get_by_role("heading")).to_have_text(f"Hello, {data.records['owner']['name']}")

    clerk = page_as("clerk")
    clerk.goto("/")
    expect(clerk.get_by_role("heading")).to_have_text(f"Hello, {data.records['clerk']['name']}")
