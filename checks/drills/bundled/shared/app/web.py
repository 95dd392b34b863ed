"""The shop's HTTP side. Orders are charged later, by the worker."""

from contextlib import closing
from sqlite3 import Connection

import endpoint
from server import serve
from settings import setting
from store import connect

CURRENCY = setting("SHOP_CURRENCY")
# The orders that this process has taken.
taken: list[str] = []


def order_state(db: Connection, order: str) -> str:
    (charges,) = db.execute("SELECT count(*) FROM charges WHERE order_id = ?", [order]).fetchone()
    if charges:
        return "charged once" if charges == 1 else f"charged {charges} times"
    job = db.execute("SELECT state FROM jobs WHERE order_id = ? ORDER BY number DESC", [order]).fetchone()
    return str(job[0]) if job else "unknown"


def route(db: Connection, method: str, path: list[str], body: str) -> tuple[int, str]:
    match method, path:
        case "GET", ["taken"]:
            return 200, str(len(taken))
        case "GET", ["currency"]:
            return 200, CURRENCY
        case "POST", ["orders", order]:
            db.execute("INSERT INTO jobs (order_id, payload) VALUES (?, ?)", [order, body])
            taken.append(order)
            return 202, "queued"
        case "GET", ["orders", order]:
            return 200, order_state(db, order)
        case "GET", ["customers", name]:
            found = db.execute("SELECT 1 FROM customers WHERE name = ?", [name]).fetchone()
            return (200, "present") if found else (404, "no such customer")
        case "POST", ["api", "autonoma"]:
            return 200, endpoint.answer(db, body)
    return 404, "not found"


def answer(method: str, path: list[str], body: str) -> tuple[int, str]:
    with closing(connect()) as db, db:
        return route(db, method, path, body)


serve(answer)
