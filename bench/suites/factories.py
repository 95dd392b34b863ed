"""The one factory of the benchmark's app. The endpoint and the hand-written fixture both call it."""

import os
import time
from uuid import uuid4

users: dict[str, dict[str, str]] = {}


def pause(variable: str) -> None:
    """Waits for as many milliseconds as this environment variable says."""
    time.sleep(int(os.environ[variable]) / 1000)


def create_user(email: str) -> dict[str, str]:
    pause("UP_MS")
    user = {"id": str(uuid4()), "email": email}
    users[user["id"]] = user
    return user


def remove_user(user: dict[str, str]) -> None:
    pause("DOWN_MS")
    users.pop(user["id"], None)
