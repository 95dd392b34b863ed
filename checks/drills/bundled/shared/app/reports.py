"""Sums up the payments, several times a second."""

import time

from postgres_client import Connection, DatabaseError
from settings import setting

# It keeps this many connections open, although one report needs only one.
POOL_SIZE = int(setting("POOL_SIZE"))

pool: list[Connection] = []
while True:
    pool = [connection for connection in pool if connection.is_alive()]
    try:
        while len(pool) < POOL_SIZE:
            pool.append(Connection())
    except DatabaseError as error:
        print(f"cannot open another connection: {error}", flush=True)
    try:
        if pool:
            pool[-1].run("INSERT INTO reports SELECT now(), sum(cents) FROM payments")
    except DatabaseError as error:
        print(f"cannot make a report: {error}", flush=True)
        pool.pop()
    time.sleep(0.2)
