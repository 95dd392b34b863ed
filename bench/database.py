"""The built-in endpoint on PostgreSQL: beside the Python SDK with Django's ORM, and among a million other rows."""

import hmac
import json
import signal
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path

from clients import Client
from rig import BINARIES, ROOT, SECRET, TARGET, Json, Rig, free_port, is_listening, until
from versus import Figures

SECONDS = 12
# Each endpoint's first lifecycles, which are not counted.
WARM_UP = 10
PEER_PACKAGES = ["autonoma-ai==0.2.9", "django~=5.2", "gunicorn", "psycopg[binary]"]

TABLES = """
    CREATE TABLE shops (id serial PRIMARY KEY, name varchar(100) NOT NULL);
    CREATE TABLE users (id serial PRIMARY KEY, email varchar(100) NOT NULL UNIQUE, shop_id integer NOT NULL);
    CREATE TABLE orders (id serial PRIMARY KEY, cents integer NOT NULL, user_id integer NOT NULL);
    CREATE TABLE items (id serial PRIMARY KEY, name varchar(100) NOT NULL, order_id integer NOT NULL)"""
MILLION = """
    INSERT INTO shops (name) SELECT 'older' FROM generate_series(1, 1000);
    INSERT INTO users (email, shop_id) SELECT n || '@example.com', 1 + n % 1000 FROM generate_series(1, 99000) n;
    INSERT INTO orders (cents, user_id) SELECT n, 1 + n % 99000 FROM generate_series(1, 400000) n;
    INSERT INTO items (name, order_id) SELECT 'older', 1 + n % 400000 FROM generate_series(1, 500000) n"""
# These come after the rows, which then load much faster. Django indexes each foreign key too.
FOREIGN_KEYS = """
    ALTER TABLE users ADD FOREIGN KEY (shop_id) REFERENCES shops; CREATE INDEX ON users (shop_id);
    ALTER TABLE orders ADD FOREIGN KEY (user_id) REFERENCES users; CREATE INDEX ON orders (user_id);
    ALTER TABLE items ADD FOREIGN KEY (order_id) REFERENCES orders; CREATE INDEX ON items (order_id)"""
COUNT = "SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in ["shops", "users", "orders", "items"])


def ten_records(run_id: str) -> Json:
    users = [{"_alias": it, "email": f"{it}-{run_id}@example.com", "shop_id": {"_ref": "shop"}} for it in ["ada", "bo"]]
    orders = [
        {"_alias": f"order{number}", "cents": 100, "user_id": {"_ref": user}}
        for number, user in enumerate(["ada", "ada", "bo"])
    ]
    items = [{"name": "Tea", "order_id": {"_ref": f"order{number}"}} for number in [0, 0, 1, 2]]
    return {"shops": [{"_alias": "shop", "name": f"Shop {run_id}"}], "users": users, "orders": orders, "items": items}


class Endpoint:
    """Calls an endpoint as a worker does, over one kept connection, and notes how long each call takes."""

    def __init__(self, port: int) -> None:
        until(lambda: is_listening(port))
        self.client = Client(port)
        self.milliseconds: dict[str, list[float]] = {"up": [], "down": []}

    def call(self, action: str, **fields: object) -> Json:
        body = {"action": action, **fields}
        signature = hmac.new(SECRET.encode(), json.dumps(body).encode(), "sha256").hexdigest()
        self.client.headers = {"x-signature": signature, "content-type": "application/json"}
        started = time.perf_counter()
        reply = self.client.json("POST", "/", body)
        self.milliseconds[action].append((time.perf_counter() - started) * 1000)
        return reply

    def lifecycle(self) -> None:
        run_id = str(uuid.uuid4())
        up = self.call("up", testRunId=run_id, create=ten_records(run_id))
        down = self.call("down", testRunId=run_id, refs=up["refs"], refsToken=up["refsToken"])
        if sum(map(len, up["refs"].values())) != 10 or not down["ok"]:
            raise RuntimeError(f"the lifecycle was not whole: {up} {down}")

    def median(self, *actions: str) -> float:
        times = zip(*(self.milliseconds[action][WARM_UP:] for action in actions), strict=True)
        return statistics.median(sum(calls) for calls in times)


def url(rig: Rig, name: str) -> str:
    return f"postgres://bench@127.0.0.1:{rig.postgres_port}/{name}"


def sql(rig: Rig, name: str, statements: str) -> str:
    return subprocess.check_output([rig.psql[0], "-XAt", url(rig, name), "-c", statements], text=True).strip()


def start_built_in(rig: Rig, name: str, *scripts: str) -> Endpoint:
    """Makes a database of this name, and an endpoint for it."""
    sql(rig, "postgres", f"CREATE DATABASE {name}")
    for script in [*scripts, "VACUUM ANALYZE", "CHECKPOINT"]:
        sql(rig, name, script)
    rig.cli("database", "allow", "--database", url(rig, name))
    port = free_port()
    rig.start(BINARIES / "setpiece", "endpoint", "--database", url(rig, name), "--listen", f"127.0.0.1:{port}")
    return Endpoint(port)


def install_peer() -> Path:
    programs = TARGET / "django-endpoint" / "bin"
    if not (programs / "gunicorn").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    return programs


def start_django(rig: Rig) -> Endpoint:
    port = free_port()
    env = rig.env | {"PGHOST": "127.0.0.1", "PGPORT": str(rig.postgres_port), "PGUSER": "bench"}
    env |= {"PYTHONPATH": str(ROOT / "database" / "examples"), "PYTHONDONTWRITEBYTECODE": "1"}
    flags = ["--bind", f"127.0.0.1:{port}", "--worker-class", "gthread", "--keep-alive", 60]
    rig.start(install_peer() / "gunicorn", *flags, "django_endpoint", env=env, stop=signal.SIGINT)
    return Endpoint(port)


def database() -> Figures:
    """The three endpoints take turns, so that the machine's ups and downs reach them alike."""
    with Rig() as rig:
        million = start_built_in(rig, "large", TABLES, MILLION, FOREIGN_KEYS)
        built_in = start_built_in(rig, "small", TABLES, FOREIGN_KEYS)
        django = start_django(rig)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end or len(django.milliseconds["up"]) < 3 * WARM_UP:
            for endpoint in [django, built_in, million]:
                endpoint.lifecycle()
        counts = (sql(rig, "small", COUNT), sql(rig, "large", COUNT))
        if counts != ("0", "1000000"):
            raise RuntimeError(f"the databases are not as before: they have {counts} rows")
        return {
            "lifecycle_ms.built_in": built_in.median("up", "down"),
            "lifecycle_ms.django": django.median("up", "down"),
            "times_faster_than_django": django.median("up", "down") / built_in.median("up", "down"),
            "down_ms.empty": built_in.median("down"),
            "down_ms.million_rows": million.median("down"),
            "times_slower_with_a_million_rows": million.median("down") / built_in.median("down"),
        }
