"""Many calls, many workers, many apps and much history."""

import json
import resource
import statistics
from functools import partial

from clients import Client, api, for_each, ledger, lifecycles_per_second, milliseconds
from rig import SECRET, SHARED, Rig, until
from versus import LOAD, Figures

PAGES = [
    "/v1/instances",
    "/v1/instances?app=shop&status=UP_SUCCESS",
    "/v1/instances?status=DOWN_SUCCESS",
    "/v1/instances?status=DOWN_FAILED",
    "/v1/instances?status=REQUESTED",
    "/v1/instances?app=shop&subject=run:none",
    "/v1/instances?app=shop&deployment=unused",
    "/v1/instances?app=shop&scenario=unused",
    "/v1/leaks",
    "/v1/status",
    "/metrics",
    "/",
    "/ui/instances",
    "/ui/leaks",
]


def page_times(rig: Rig, paths: list[str]) -> Figures:
    client = api(rig)
    times = {path: [milliseconds(partial(client.text, "GET", path)) for _ in range(5)] for path in paths}
    return {f"page_ms.{path}": statistics.median(each) for path, each in times.items()}


def in_flight() -> Figures:
    # Each call is two sockets in the one process, and some systems allow no more than 20,000 open files.
    calls = min(10_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - 50)
    with Rig(delay_ms=2000, max_concurrent=calls) as rig:
        rig.serve("--concurrency", calls)
        report = rig.drive("--clients", calls, "--warmup", 6, "--seconds", 12)
        return {
            "per_second": report["per_second"],
            # Each client's ceiling is one lifecycle in 4 s.
            "share_of_ceiling": 4000 / (report["up_ms"]["p50"] + report["down_ms"]["p50"]),
            "peak_in_flight": ledger(rig)["peak_in_flight"],
            "rss_mb": report["rss_mb"],
            "connections": rig.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'setpiece'"),
        }


def workers() -> Figures:
    figures: Figures = {}
    with Rig(delay_ms=200, max_concurrent=1000, link_ms=1) as rig:
        rig.serve("--no-worker")
        for count, more in [(1, 1), (2, 1), (4, 2)]:
            for _ in range(more):
                rig.worker("--concurrency", 50)
            figures[f"per_second.{count}"] = rig.drive("--clients", 75 * count, "--seconds", 6)["per_second"]
    return figures


def history() -> Figures:
    """Five minutes of load, which also stores the million, and then a fresh database in turns with it."""
    with Rig() as rig:
        rig.cli("deployment", "add", "unused", "--url", rig.url)
        rig.serve()
        before = (rig.postgres_cpu_seconds(), rig.sql("SELECT pg_current_wal_lsn() - '0/0'"))
        report = rig.drive("--clients", 256, "--seconds", 300, "--warmup", 0)
        count = ledger(rig)["downs"]
        figures = {
            "per_second.five_minutes": report["per_second"],
            "rss_mb.five_minutes": report["rss_mb"],
            "database_cpu_us": (rig.postgres_cpu_seconds() - before[0]) / count * 1e6,
            "wal_bytes": (rig.sql("SELECT pg_current_wal_lsn() - '0/0'") - before[1]) / count,
            "stored_bytes": rig.sql("SELECT pg_database_size('postgres')") / count,
        }
        while ledger(rig)["downs"] < 1_000_000:
            rig.drive(*LOAD)
        for_each(rig, 50_000, lambda client, _: client.up())
        figures |= {"finished": ledger(rig)["downs"], "live": ledger(rig)["live"]} | page_times(rig, PAGES)
        full, fresh = [], []
        for _ in range(3):
            full.append(rig.drive(*LOAD)["per_second"])
            with Rig() as other:
                other.serve()
                fresh.append(other.drive(*LOAD)["per_second"])
        return figures | {"per_second.full": statistics.median(full), "per_second.fresh": statistics.median(fresh)}


def apps() -> Figures:
    recipes = json.loads((SHARED / "yardstick" / "recipes.json").read_text())

    def add(client: Client, number: int) -> None:
        client.json("POST", "/v1/apps", {"name": f"app-{number}", "url": rig.url, "secret": SECRET})
        client.json("POST", f"/v1/apps/app-{number}/recipes", recipes)

    with Rig(max_concurrent=1000) as rig:
        rig.serve("--concurrency", 2000)
        for_each(rig, 1000, add, threads=2)
        return {
            "per_second.one_app": lifecycles_per_second(rig, ["shop"] * 1000, 4),
            "per_second.thousand_apps": lifecycles_per_second(rig, [f"app-{n}" for n in range(1000)], 4),
        } | page_times(rig, ["/metrics", "/"])


def hanging() -> Figures:
    with Rig(max_concurrent=16) as rig:
        url = f"http://127.0.0.1:{rig.start_endpoint(3_600_000)}/"
        for number in range(10):
            rig.cli("deployment", "add", f"hangs-{number}", "--url", url)
        rig.serve()
        for_each(rig, 5160, lambda client, number: client.up(wait=0, deployment=f"hangs-{number % 10}"))
        until(lambda: api(rig).json("GET", "/v1/status")["queuedUps"] == 5000)
        report = rig.drive("--clients", 16, "--seconds", 4, "--warmup", 0)
        return {"up_p99_ms": report["up_ms"]["p99"], "down_p99_ms": report["down_ms"]["p99"]}
