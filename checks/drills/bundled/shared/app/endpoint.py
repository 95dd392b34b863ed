"""Just enough of an SDK endpoint for Setpiece to make and remove customers. It checks no signature."""

import json
from sqlite3 import Connection


def answer(db: Connection, body: str) -> str:
    request = json.loads(body)
    reply: dict[str, object]
    match request["action"]:
        case "up":
            run = request["testRunId"]
            db.executemany(
                "INSERT INTO customers VALUES (?, ?)", [(it["name"], run) for it in request["create"]["Customer"]]
            )
            reply = {"auth": {}, "refs": {}, "refsToken": run}
        case "down":
            db.execute("DELETE FROM customers WHERE test_run = ?", [request["refsToken"]])
            reply = {"ok": True}
        case _:
            reply = {"schema": {"models": [{"name": "Customer", "fields": []}]}}
    return json.dumps({"version": "1.0"} | reply)
