"""Takes mails and queues them in Redis. The mailer sends them."""

import json
from contextlib import closing

from redis_client import QUEUE, Redis
from server import serve
from settings import ROOT

OUTBOX = ROOT / "data/outbox.jsonl"


def times_sent(mail: str) -> int:
    lines = OUTBOX.read_text().splitlines() if OUTBOX.exists() else []
    return sum(json.loads(line)["id"] == mail for line in lines)


def answer(method: str, path: list[str], body: str) -> tuple[int, str]:
    match method, path:
        case "POST", ["mails", mail]:
            with closing(Redis()) as redis:
                redis.call("RPUSH", QUEUE, json.dumps({"id": mail, "text": body}))
            return 202, "queued"
        case "GET", ["mails", mail]:
            times = times_sent(mail)
            return 200, {0: "not sent", 1: "sent once"}.get(times, f"sent {times} times")
    return 404, "not found"


serve(answer)
