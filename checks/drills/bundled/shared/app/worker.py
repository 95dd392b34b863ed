"""Charges orders, strictly in the order in which they came."""

import json
import os
import sqlite3
import time

from store import connect

# After this many failures a job is marked `failed`, and the next one gets its turn. 0 is no limit.
MAX_ATTEMPTS = int(os.environ.get("MAX_ATTEMPTS", 0))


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
    oldest = connection.execute(
        "SELECT number, order_id, payload FROM jobs WHERE state = 'queued' ORDER BY number LIMIT 1"
    )
    if jobs := oldest.fetchall():
        work(connection, *jobs[0])
    else:
        time.sleep(0.05)
