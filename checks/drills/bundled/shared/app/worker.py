"""Charges orders, strictly in the order in which they came."""

import json
import sqlite3
import time

from settings import ROOT, setting
from store import connect

# After this many failures a job is marked `failed`, and the next one gets its turn. 0 is no limit.
MAX_ATTEMPTS = int(setting("MAX_ATTEMPTS", "0"))
# With 1, each look at the queue is written down at length, for debugging.
TRACE = setting("TRACE", "0") == "1"


def trace() -> None:
    try:
        with open(ROOT / "data/worker.trace", "a") as file:
            file.write(f"{time.time():.3f} looked for the oldest job\n" * 10_000)
    except OSError as error:
        print(f"cannot write: {error.strerror}", flush=True)


def work(db: sqlite3.Connection, number: int, order: str, payload: str) -> None:
    try:
        with db:
            db.execute("INSERT INTO charges VALUES (?, ?)", [order, int(json.loads(payload)["cents"])])
            db.execute("INSERT INTO receipts VALUES (?)", [order])
            db.execute("UPDATE jobs SET state = 'done' WHERE number = ?", [number])
    except (ValueError, KeyError, TypeError, sqlite3.Error) as error:
        print(f"job {number}: {error!r}", flush=True)
        with db:
            db.execute("UPDATE jobs SET attempts = attempts + 1 WHERE number = ?", [number])
            db.execute(
                "UPDATE jobs SET state = 'failed' WHERE state = 'queued' AND ? BETWEEN 1 AND attempts", [MAX_ATTEMPTS]
            )
        time.sleep(0.1)


connection = connect()
while True:
    if TRACE:
        trace()
    oldest = connection.execute(
        "SELECT number, order_id, payload FROM jobs WHERE state = 'queued' ORDER BY number LIMIT 1"
    )
    if jobs := oldest.fetchall():
        work(connection, *jobs[0])
    else:
        time.sleep(0.05)
