"""Setpiece and the peers with the database a network away, as a managed one is."""

import json
import statistics
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from clients import Client, api, milliseconds
from rig import BINARIES, SECRET, SHARED, Rig, peer, until
from versus import Figures

# Temporal keeps its queue in a server of its own, and is far behind on loopback already.
PEERS = ["pg-boss", "graphile-worker", "bullmq"]
RECIPES = SHARED / "yardstick" / "recipes.json"
SHARDS = 200


def round_trip_ms(rig: Rig) -> float:
    """Through a link like the database's, with the endpoint at its far end."""
    client = Client(rig.start_link(rig.endpoint_port))
    return statistics.median(milliseconds(partial(client.text, "GET", "/ledger")) for _ in range(25))


def network() -> Figures:
    figures: Figures = {}
    for clients in [256, 32]:
        load = ["--clients", clients, "--seconds", 5]
        for name in PEERS:
            figures[f"per_second.{clients}.{name}"] = peer(name, "--database-delay-ms", 1, *load)["per_second"]
        with Rig(link_ms=1) as rig:
            rig.serve()
            figures[f"per_second.{clients}.serve"] = rig.drive(*load)["per_second"]
            if clients == 32:
                figures |= one_client(rig, "serve")
    with Rig(link_ms=1) as rig:
        for _ in range(2):
            rig.serve("--no-worker")
            rig.worker()
        figures["per_second.256.cluster"] = rig.drive("--clients", 256, "--seconds", 5)["per_second"]
        return figures | one_client(rig, "cluster")


def one_client(rig: Rig, name: str) -> Figures:
    up_ms = rig.drive("--clients", 1, "--seconds", 2, "--warmup", 0.5)["up_ms"]["p50"]
    return {f"up_ms.{name}": up_ms, f"up_round_trips.{name}": up_ms / round_trip_ms(rig)}


def run() -> Figures:
    """A whole `setpiece run`, in round trips. The link is long, so that little else counts."""
    with Rig(link_ms=20) as rig:
        rig.serve()
        token = api(rig).json("POST", "/v1/tokens", {"role": "ci", "app": "shop"})["token"]
        env = {"SETPIECE_URL": f"http://127.0.0.1:{rig.port}", "SETPIECE_TOKEN": token, "PATH": rig.env["PATH"]}
        round_trip = round_trip_ms(rig)

        def round_trips(*flags: object) -> float:
            command = [*map(str, [BINARIES / "setpiece", "run", "standard", *flags, "--", "true"])]
            times = []
            for _ in range(5):
                # After this long the server has to look the token up again, as it does for a real run.
                time.sleep(1.1)
                times.append(milliseconds(partial(subprocess.run, command, env=env, check=True)))
            return statistics.median(times) / round_trip

        figures = {"round_trips.stored": round_trips()}
        figures["round_trips.url_and_recipes"] = round_trips("--url", rig.url, "--recipes", RECIPES)
        api(rig).json("PUT", "/v1/apps/shop/pools/standard", {"size": 8})
        until(lambda: api(rig).json("GET", "/v1/apps/shop/pools")[0]["state"] == "full", pause=0.2)
        return figures | {"round_trips.pool": round_trips()}


def shards() -> Figures:
    """Shards that start together on a URL that the server has not seen, 30 ms from its database."""
    with Rig(link_ms=14) as rig:
        rig.serve()
        admin = api(rig)
        # A pattern's secret must differ from the app's, and the yardstick's endpoint knows only one.
        admin.json("PUT", "/v1/apps/shop/secret", {"secret": "another-secret"})
        admin.json("POST", "/v1/apps/shop/patterns", {"pattern": "http://127.0.0.1:*", "secret": SECRET})
        token = admin.json("POST", "/v1/tokens", {"role": "ci", "app": "shop"})["token"]
        preview = {"url": f"{rig.url}/preview", "recipes": json.loads(RECIPES.read_text())}
        together = threading.Barrier(SHARDS)

        def shard(_: int) -> str:
            client = Client(rig.port, token)
            together.wait()
            try:
                client.json("GET", "/v1/apps")
                return str(client.up(**preview)["status"])
            except RuntimeError:
                return "refused"

        started = time.monotonic()
        with ThreadPoolExecutor(SHARDS) as pool:
            outcomes = Counter(pool.map(shard, range(SHARDS)))
        seconds = time.monotonic() - started
        return {
            "up": outcomes["UP_SUCCESS"],
            "refused": outcomes["refused"],
            "seconds": seconds,
            "round_trip_ms": round_trip_ms(rig),
        }
