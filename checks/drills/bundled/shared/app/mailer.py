"""Sends the mails that are queued in Redis. To send one is to add it to data/outbox.jsonl."""

import time
from contextlib import closing

from redis_client import QUEUE, Redis
from settings import ROOT

while True:
    try:
        with closing(Redis()) as redis:
            print("waiting for mails", flush=True)
            while True:
                if popped := redis.call("BLPOP", QUEUE, "5"):
                    with open(ROOT / "data/outbox.jsonl", "a") as outbox:
                        outbox.write(popped[1] + "\n")
    except OSError as error:
        print(f"will try again: {error}", flush=True)
        time.sleep(0.5)
