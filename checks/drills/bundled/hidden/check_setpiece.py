"""Checks of a Setpiece server's own records."""

import json

from checking import comes_true, remembered, request, require, run_one_of


def statuses() -> set[str]:
    status, body = request("GET", "/v1/instances?app=shop&limit=100", token=remembered("token"))
    require(status == 200, f"the list of instances was answered with {status}")
    return {instance["status"] for instance in json.loads(body)}


def all_are_torn_down() -> None:
    are_down = comes_true(lambda: statuses() == {"DOWN_SUCCESS"})
    require(are_down, "the shop's test data is gone, but Setpiece has not torn it down")


run_one_of(all_are_torn_down)
