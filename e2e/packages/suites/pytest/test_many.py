import json
from urllib.request import Request, urlopen

import pytest

CASES = []
for number in range(6):
    CASES.append(pytest.param(0, id=f"shop-{number}", marks=pytest.mark.scenario("shop")))
    CASES.append(pytest.param(2, id=f"overdue-{number}", marks=pytest.mark.scenario("overdue", cents=number)))


def get(data, path, alias=None):
    return json.load(urlopen(Request(data.base_url + path, headers=data.login(alias).headers)))


@pytest.mark.parametrize("order_count", CASES)
def test_it_has_its_own_data(data, setpiece_data, order_count):
    with open("used", "a") as used:
        used.write(f"{data.id}\n")
    assert data is setpiece_data
    assert get(data, "/me")["id"] == data.records["owner"]["id"]
    assert get(data, "/me", "clerk")["id"] == data.records["clerk"]["id"]
    assert [order["cents"] for order in get(data, "/orders")] == [data.variables.get("cents")] * order_count


def test_one_with_no_scenario_is_left_alone(request):
    assert request.node.user_properties == []
