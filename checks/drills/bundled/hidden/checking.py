"""What the bundled drills' checks share. A check fails by exiting with a message."""

import os
import secrets
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from pathlib import Path

DRILL = Path(os.environ["DRILL_DIR"])
BASE_PORT = int(os.environ["BASE_URL"].rsplit(":", 1)[1])
# Only a failing check waits this long.
PATIENCE_SECONDS = 6


def port_of(service: str) -> int:
    return int(os.environ[f"PORT_{service.upper()}"])


def remember(name: str, value: object) -> None:
    """Keeps a value for later checks and steps. The repairer never sees it."""
    with open(os.environ["DRILL_VALUES"], "a") as file:
        print(f"{name}={value}", file=file)


def remembered(name: str) -> str:
    """It is empty if there is no such value."""
    lines = Path(os.environ["DRILL_VALUES"]).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines).get(name, "")


def recorded_ids(name: str) -> list[str]:
    return (Path(os.environ["DRILL_IDS"]) / name).read_text().split()


def random_amounts(count: int) -> dict[str, int]:
    """Orders that no one could have guessed, each with its cents."""
    return {secrets.token_hex(8): 100 + secrets.randbelow(99_000) for _ in range(count)}


def request(method: str, path: str, body: str = "", port: int = BASE_PORT, token: str = "") -> tuple[int, str]:
    """With no answer, the status is 0."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path, body or None, {"authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        return 0, str(error)
    finally:
        connection.close()


def comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def require(condition: object, otherwise: str) -> None:
    if not condition:
        sys.exit(otherwise)


def run_one_of(*checks: Callable[..., None]) -> None:
    """Runs the function that the first argument names, with the other arguments."""
    by_name = {check.__name__: check for check in checks}
    check = by_name[sys.argv[1]]
    try:
        check(*sys.argv[2:])
    except Exception as error:
        # A traceback would show a player the check's source.
        sys.exit(f"{type(error).__name__}: {error}")
