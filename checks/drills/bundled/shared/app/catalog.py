"""Serves the catalog's pages, and keeps those that it has rendered in memory."""

import mmap
import threading
import time
import uuid
from collections import OrderedDict

from server import serve
from settings import setting

# The most pages to keep. The one that was used longest ago goes first. 0 is no limit.
CACHE_PAGES = int(setting("CACHE_PAGES", "0"))
# This many pages are rendered at the start, as far as the cache has room.
PREFETCH_PAGES = int(setting("PREFETCH_PAGES", "500"))
PAGE_BYTES = 1 << 20
PROCESS = uuid.uuid4().hex

cache: OrderedDict[str, mmap.mmap] = OrderedDict()
lock = threading.Lock()


def fetch(name: str) -> str:
    with lock:
        if name in cache:
            cache.move_to_end(name)
            return "from the cache"
        cache[name] = mmap.mmap(-1, PAGE_BYTES)
        cache[name].write(name.encode().ljust(PAGE_BYTES))
        if 0 < CACHE_PAGES < len(cache):
            cache.popitem(last=False)
        return "rendered"


def prefetch() -> None:
    for number in range(PREFETCH_PAGES):
        if 0 < CACHE_PAGES <= len(cache):
            return
        fetch(str(number))
        time.sleep(0.01)


def answer(method: str, path: list[str], body: str) -> tuple[int, str]:
    match method, path:
        case "GET", ["process"]:
            return 200, PROCESS
        case "GET", ["pages", name]:
            return 200, fetch(name)
    return 404, "not found"


threading.Thread(target=prefetch, daemon=True).start()
serve(answer)
