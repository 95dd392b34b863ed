"""Throw-away servers on loopback, and the yardstick that drives them."""

import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("SHARED", ROOT.parent / "shared"))
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARIES = TARGET / os.environ.get("PROFILE", "release")
YARDSTICK = TARGET / "yardstick" / "release" / "yardstick"
SECRET = "yardstick-shared-secret"
# The same as the peers get.
POSTGRES_SETTINGS = ["fsync=on", "synchronous_commit=on", "shared_buffers=512MB", "max_wal_size=4GB"]

Json = Any


def build() -> None:
    subprocess.run(["cargo", "build", "--locked", "--workspace", "--profile", BINARIES.name], cwd=ROOT, check=True)
    if not YARDSTICK.exists():
        source = TARGET / "yardstick" / "source"
        shutil.copytree(SHARED / "yardstick", source, copy_function=shutil.copyfile, dirs_exist_ok=True)
        subprocess.run(["chmod", "-R", "u+w", source], check=True)
        subprocess.run(["cargo", "build", "--release", "--target-dir", source.parent], cwd=source, check=True)


def until(condition: Callable[[], object], seconds: float = 120, pause: float = 0.02) -> float:
    """Returns how long it took."""
    started = time.monotonic()
    while not condition():
        if time.monotonic() - started > seconds:
            raise TimeoutError(f"not within {seconds} s")
        time.sleep(pause)
    return time.monotonic() - started


def free_port() -> int:
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(20000, 30000))) as probe:
            return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def peak_rss_mb(process: subprocess.Popen[bytes]) -> int:
    return round(int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)


def peer(name: str, *flags: object) -> Json:
    """One peer, on Node's default heap."""
    command = ["python3", SHARED / "peers" / "measure", name, YARDSTICK, "--keys", *map(str, flags)]
    return json.loads(subprocess.check_output([*map(str, command)], env=os.environ | {"NODE_OPTIONS": ""}))


class Rig(ExitStack):
    """A database, an endpoint, and the app `shop` with the yardstick's scenario.

    With `link_ms`, servers and workers reach PostgreSQL through a link with that delay each way.
    """

    def __init__(
        self, database: str = "postgres", delay_ms: int = 0, max_concurrent: int = 256, link_ms: int = 0
    ) -> None:
        super().__init__()
        self.link_ms = link_ms
        self.servers: dict[int, subprocess.Popen[bytes]] = {}
        try:
            self.set_up(database, delay_ms, max_concurrent)
        except BaseException:
            self.close()
            raise

    def set_up(self, database: str, delay_ms: int, max_concurrent: int) -> None:
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="setpiece-bench-")))
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("SETPIECE_")}
        self.env |= {"SETPIECE_HOME": str(self.folder / "home"), "SETPIECE_SDK_SECRET": SECRET, "SETPIECE_APP": "shop"}
        if database == "postgres":
            self.env |= {"SETPIECE_DATABASE_URL": self.start_postgres(), "SETPIECE_MASTER_KEY": secrets.token_hex(32)}
        self.endpoint_port = self.start_endpoint(delay_ms)
        self.url = f"http://127.0.0.1:{self.endpoint_port}/api/autonoma"
        self.cli("app", "add", "shop", "--url", self.url, "--max-concurrent", max_concurrent)
        self.cli("recipes", "push", SHARED / "yardstick" / "recipes.json")
        self.token = self.cli("token", "create", "--role", "admin")
        if self.link_ms:
            self.env["SETPIECE_DATABASE_URL"] = (
                f"postgres://bench@127.0.0.1:{self.start_link(self.postgres_port)}/postgres"
            )

    def start(self, *command: object, stop: int = signal.SIGKILL, **options: Any) -> subprocess.Popen[bytes]:
        quiet: dict[str, Any] = {
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
            "cwd": self.folder,
            "env": self.env,
        }
        process: subprocess.Popen[bytes] = subprocess.Popen([*map(str, command)], **quiet | options)
        self.callback(process.wait)
        self.callback(process.send_signal, stop)
        return process

    def start_postgres(self) -> str:
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
        programs = programs or Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        data, port = self.folder / "postgres", free_port()
        data.mkdir()
        owner: dict[str, Any] = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if owner:
            self.folder.chmod(0o711)
            shutil.chown(data, "nobody")
        flags = ["-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale"]
        self.start(programs / "initdb", "-D", data, *flags, **owner).wait()
        settings = [f"--{it}" for it in [*POSTGRES_SETTINGS, "listen_addresses=127.0.0.1", "unix_socket_directories="]]
        self.postgres = self.start(
            programs / "postgres", "-D", data, "-p", port, *settings, stop=signal.SIGQUIT, **owner
        )
        self.postgres_port = port
        url = f"postgres://bench@127.0.0.1:{port}/postgres"
        self.psql = [str(programs / "psql"), "-XAt", url, "-c"]
        until(lambda: subprocess.call([programs / "pg_isready", "-q", "-d", url]) == 0)
        return url

    def sql(self, query: str) -> float:
        return float(subprocess.check_output([*self.psql, query]))

    def start_endpoint(self, delay_ms: int) -> int:
        port = free_port()
        self.start(YARDSTICK, "endpoint", "--port", port, "--delay-ms", delay_ms)
        until(lambda: is_listening(port))
        return port

    def start_link(self, to: int) -> int:
        port = free_port()
        self.start(YARDSTICK, "link", "--port", port, "--to", to, "--delay-ms", self.link_ms)
        until(lambda: is_listening(port))
        return port

    def cli(self, *words: object) -> str:
        return subprocess.check_output([BINARIES / "setpiece", *map(str, words)], env=self.env, text=True).strip()

    def serve(self, *flags: object) -> subprocess.Popen[bytes]:
        """Starts one more server. `port` and `server` are those of the last."""
        self.port = free_port()
        self.server = self.start(BINARIES / "setpiece", "serve", "--listen", f"127.0.0.1:{self.port}", *flags)
        until(lambda: is_listening(self.port))
        self.servers[self.port] = self.server
        return self.server

    def worker(self, *flags: object) -> subprocess.Popen[bytes]:
        return self.start(BINARIES / "setpiece-worker", *flags)

    def drive(self, *flags: object) -> Json:
        """Fails unless the endpoint's ledger shows one whole `up` and one `down` for each lifecycle."""
        words = ["--keys", "--endpoint-port", self.endpoint_port, "--token", self.token, *flags]
        for port, server in self.servers.items():
            if server.poll() is None:
                words += ["--port", port]
        report = json.loads(subprocess.check_output([YARDSTICK, "drive", *map(str, words)]))
        return report | {"rss_mb": peak_rss_mb(self.server)}

    def postgres_cpu_seconds(self) -> float:
        """Of the server and all of its children, ended ones too."""
        pid = self.postgres.pid
        ticks = 0
        for process in [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
            with suppress(OSError):
                ticks += sum(map(int, Path(f"/proc/{process}/stat").read_text().rsplit(")")[1].split()[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")
