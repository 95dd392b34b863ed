"""Many calls, many workers, many apps and much history.

Run by itself, it times every page with a million instances, or with as many as its argument says.
"""

import json
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import closing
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
    "/ui/instances?failed=up",
    "/ui/instances?failed=teardown",
    "/ui/instances?app=shop&failed=teardown",
    "/ui/instances?app=shop&status=DOWN_FAILED",
    "/ui/instances?app=shop&scenario=standard&failed=teardown",
    "/ui/leaks",
    "/ui/leaks?app=shop",
    "/ui/search?q=9000000042",
    "/ui/search?q=0badc0de",
    "/v1/instance-ids/0badc0de",
    "/ui/apps",
    "/ui/apps/shop",
    "/ui/apps/shop/scenario?name=standard",
    "/ui/apps/shop/setup",
    "/ui/apps/shop/ci",
    "/ui/apps/shop/settings",
]
ADMIN_PAGES = ["/ui/tokens", "/ui/audit", "/ui/onboarding"]
# Each copy is of one real instance. These columns make 5% live, 1% failed, and another 1% leaks.
COPIED_WITH = {
    "id": "copy_id",
    "subject": "'run:github-' || (9000000000 + n / 10) || '-' || n",
    "idempotency_key": "NULL",
    "variables": "NULL",
    "reply": "NULL",
    "status": "CASE WHEN n % 100 < 5 THEN 1 WHEN n % 100 < 7 THEN 2 ELSE 3 END",
    "down_asked_at": "CASE WHEN n % 100 >= 7 THEN down_asked_at END",
    "finished_at": "CASE WHEN n % 100 >= 5 THEN finished_at END",
    "error_code": "CASE WHEN n % 100 IN (5, 6) THEN 'worker_lost' END",
    "up_error_code": "CASE WHEN n % 100 IN (5, 6) THEN 'worker_lost' END",
    "possible_leak": "n % 100 = 6",
    "leaked_at": "CASE WHEN n % 100 = 6 THEN finished_at END",
}


def page_times(rig: Rig, paths: list[str], token: str | None = None) -> Figures:
    client = Client(rig.port, token or rig.token)
    times = {path: [milliseconds(partial(client.text, "GET", path)) for _ in range(5)] for path in paths}
    return {f"page_ms.{path}": statistics.median(each) for path, each in times.items()}


def stored_id(millis: int) -> uuid.UUID:
    """The stored form of an instance's id, as `InstanceId::new` makes it."""
    head = (millis >> 26) << 32 | (0x8000 | (millis >> 14) & 0xFFF) << 16 | 0x8000 | millis & 0x3FFF
    return uuid.UUID(int=head << 80 | random.getrandbits(80))


def copy_instance(rig: Rig, database: str, count: int) -> None:
    """Copies the one stored instance in SQL, which is much quicker than asking for as many."""
    first = int(time.time() * 1000) - count * 100
    copies = [(stored_id(first + number * 100), number) for number in range(count)]

    def insert(columns: list[str]) -> str:
        values = ", ".join(COPIED_WITH.get(column, column) for column in columns)
        return f"INSERT INTO instance ({', '.join(columns)}) SELECT {values} FROM instance, copies"

    if database == "sqlite":
        with closing(sqlite3.connect(rig.folder / "home" / "setpiece.db")) as db, db:
            db.execute("CREATE TEMP TABLE copies (copy_id, n)")
            db.executemany("INSERT INTO copies VALUES (?, ?)", [(key.bytes, number) for key, number in copies])
            db.execute(insert([row[1] for row in db.execute("PRAGMA table_info(instance)")]))
        return
    names = "SELECT column_name FROM information_schema.columns WHERE table_name = 'instance'"
    columns = subprocess.check_output([*rig.psql, names], text=True).split()
    steps = ["CREATE TEMP TABLE copies (copy_id uuid, n bigint)", "-c", "COPY copies FROM STDIN", "-c", insert(columns)]
    lines = "".join(f"{key}\t{number}\n" for key, number in copies)
    subprocess.check_output([*rig.psql, *steps, "-c", "VACUUM ANALYZE"], input=lines, text=True)


def pages(count: int = 1_000_000) -> Figures:
    """Every page on each database, for an admin and for a CI token, whose queries also name its app."""
    figures: Figures = {}
    for database in ["postgres", "sqlite"]:
        with Rig(database) as rig:
            rig.cli("deployment", "add", "unused", "--url", rig.url)
            ci_token = rig.cli("token", "create", "--role", "ci")
            real = json.loads(rig.cli("up", "standard", "--json"))["id"]
            rig.cli("down", real)
            copy_instance(rig, database, count)
            rig.serve()
            # The scheduler mends the counters, which know nothing of the copies.
            until(lambda: api(rig).json("GET", "/v1/status")["liveInstances"] == count // 20, pause=1)
            oldest = api(rig).json("GET", "/v1/instances?app=shop&subject=run:github-9000000042-420")[0]["id"]
            of_instances = [f"/ui/instances/{real}", f"/ui/search?q={oldest}", f"/ui/instances?cursor={oldest}"]
            for role, token, more in [("admin", rig.token, ADMIN_PAGES), ("ci", ci_token, [])]:
                for figure, median in page_times(rig, PAGES + of_instances + more, token).items():
                    figures[f"{database}.{role}.{figure}".replace(real, "ID").replace(oldest, "ID")] = median
    return figures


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
        figures |= {"finished": ledger(rig)["downs"], "live": ledger(rig)["live"]} | page_times(
            rig, PAGES + ADMIN_PAGES
        )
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


if __name__ == "__main__":
    measured = pages(*map(int, sys.argv[1:]))
    for name, value in measured.items():
        print(f"{name:<80}{value:>9.1f}")
    print(f"{'slowest':<80}{max(measured.values()):>9.1f}")
