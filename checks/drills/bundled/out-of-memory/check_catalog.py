"""Checks of the catalog under the traffic of a day."""

import secrets
import time

from checking import request, require, run_one_of


def new_paths(count: int) -> list[str]:
    return [f"/pages/{secrets.token_hex(8)}" for _ in range(count)]


def outlasts_many_pages() -> None:
    process = request("GET", "/process")
    for path in new_paths(120):
        require(request("GET", path) == (200, "rendered"), "the catalog stopped answering while it served many pages")
    # Its memory is measured ten times a second.
    time.sleep(0.4)
    require(request("GET", "/process") == process, "the catalog was killed after it had served many pages")


def keeps_pages() -> None:
    paths = new_paths(10)
    for path in paths:
        request("GET", path)
    for path in paths:
        require(request("GET", path) == (200, "from the cache"), "the last ten pages do not all come from the cache")


run_one_of(outlasts_many_pages, keeps_pages)
