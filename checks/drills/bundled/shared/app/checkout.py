"""Takes payments. Each one holds a connection to PostgreSQL until the bank has answered."""

import json
import threading
import time
from contextlib import suppress

from postgres_client import Connection
from server import serve
from settings import setting

# The most connections that this process opens.
POOL_SIZE = int(setting("POOL_SIZE"))
# How long a request waits for one of them.
POOL_WAIT_SECONDS = float(setting("POOL_WAIT_SECONDS", "0.1"))
BANK_SECONDS = 0.2

places = threading.Semaphore(POOL_SIZE)
idle: list[Connection] = []


def take_connection() -> Connection:
    with suppress(IndexError):
        while True:
            connection = idle.pop()
            if connection.is_alive():
                return connection
    return Connection()


def pay(order: str, cents: int) -> None:
    connection = take_connection()
    connection.run("BEGIN")
    connection.run("INSERT INTO payments VALUES ($1, $2)", order, str(cents))
    time.sleep(BANK_SECONDS)
    connection.run("COMMIT")
    idle.append(connection)


def answer(method: str, path: list[str], body: str) -> tuple[int, str]:
    match method, path:
        case "POST", ["payments", order]:
            if not places.acquire(timeout=POOL_WAIT_SECONDS):
                print(f"{order}: no connection came free within {POOL_WAIT_SECONDS} s", flush=True)
                return 503, "try again"
            try:
                pay(order, json.loads(body)["cents"])
            finally:
                places.release()
            return 201, "paid"
    return 404, "not found"


serve(answer)
