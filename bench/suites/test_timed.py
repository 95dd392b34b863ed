"""The same tests, with their user from Setpiece or from a hand-written fixture."""

import os
from collections.abc import Iterator
from uuid import uuid4

import pytest
from factories import create_user, pause, remove_user

WITH_SETPIECE = os.environ["FIXTURE"] == "setpiece"
pytestmark = [pytest.mark.scenario("user")] if WITH_SETPIECE else []


@pytest.fixture
def user(request: pytest.FixtureRequest) -> Iterator[dict[str, str]]:
    if WITH_SETPIECE:
        yield request.getfixturevalue("data").records["user"]
    else:
        made = create_user(f"{uuid4()}@example.test")
        yield made
        remove_user(made)


@pytest.mark.parametrize("number", range(int(os.environ["TESTS"])))
def test_it(user: dict[str, str], number: int) -> None:
    assert "@" in user["email"]
    pause("TEST_MS")
