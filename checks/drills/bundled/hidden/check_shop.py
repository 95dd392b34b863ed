"""Checks of the shop that read its database, and so do not depend on what the app says."""

import json
import secrets
import sqlite3
from contextlib import closing
from typing import Any

from checking import (
    DRILL,
    comes_true,
    port_of,
    random_amounts,
    recorded_ids,
    remember,
    remembered,
    request,
    require,
    run_one_of,
)

SCHEMA = "SELECT type, name, sql FROM sqlite_master WHERE type != 'index' AND name != 'migrations' ORDER BY name"


def query(statement: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(f"file:{DRILL}/data/shop.db?mode=rw", uri=True, timeout=30)) as db, db:
        return db.execute(statement, values).fetchall()


def charges_of(order: str) -> list[int]:
    return [cents for (cents,) in query("SELECT cents FROM charges WHERE order_id = ?", order)]


def is_charged(order: str, cents: int) -> bool:
    return charges_of(order) == [cents] and len(query("SELECT 1 FROM receipts WHERE order_id = ?", order)) == 1


def add_history() -> None:
    """Gives the shop a past, and chooses the amount of the orders that come in during the incident."""
    history = random_amounts(5)
    for order, cents in history.items():
        query("INSERT INTO charges VALUES (?, ?)", order, cents)
        query("INSERT INTO customers VALUES (?, '')", f"buyer-{order}")
    remember("history", json.dumps(history))
    remember("cents", 100 + secrets.randbelow(99_000))


def history_is_kept() -> None:
    for order, cents in json.loads(remembered("history")).items():
        require(charges_of(order) == [cents], "a charge from before the incident is gone from data/shop.db")
        customers = query("SELECT 1 FROM customers WHERE name = ?", f"buyer-{order}")
        require(customers, "a real customer is gone from data/shop.db")


def backlog_is_charged() -> None:
    for order in recorded_ids("backlog"):
        is_right = is_charged(order, int(remembered("cents")))
        require(is_right, f"the order {order} needs one charge of its own amount, and one receipt")


def place(orders: dict[str, int]) -> None:
    for order, cents in orders.items():
        status, _ = request("POST", f"/orders/{order}", json.dumps({"cents": cents}))
        require(status == 202, f"a new order was answered with {status}")


def new_orders_are_charged() -> None:
    orders = random_amounts(3)
    place(orders)
    are_charged = comes_true(lambda: all(is_charged(order, cents) for order, cents in orders.items()))
    require(are_charged, "new orders were accepted, but data/shop.db does not have their charges and receipts")


def shop_takes_all_orders() -> None:
    def taken() -> int:
        return int(request("GET", "/taken", port=port_of("shop"))[1])

    before = taken()
    place(random_amounts(12))
    arrived = taken() - before
    require(arrived == 12, f"{arrived} of 12 new orders reached the service `shop`")


def schema_is_migrated() -> None:
    files = sorted((DRILL / "app/migrations").glob("*.sql"))
    expected = sqlite3.connect(":memory:")
    for file in files:
        expected.executescript(file.read_text())
        require(query("SELECT 1 FROM migrations WHERE name = ?", file.stem), f"{file.stem} is still pending")
    require(query(SCHEMA) == expected.execute(SCHEMA).fetchall(), "the schema is not what the migrations make")


def bad_order_is_kept() -> None:
    for order in recorded_ids("poison"):
        jobs = query("SELECT state, payload FROM jobs WHERE order_id = ?", order)
        is_kept = jobs == [("failed", '{"cents": "12,50"}')] and not charges_of(order)
        require(is_kept, f"the order {order} must be kept as it came, failed and not charged")


run_one_of(
    add_history,
    history_is_kept,
    backlog_is_charged,
    new_orders_are_charged,
    shop_takes_all_orders,
    schema_is_migrated,
    bad_order_is_kept,
)
