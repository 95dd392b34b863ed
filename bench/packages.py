"""The npm and Python packages, beside a hand-written fixture that calls the same factories.

The times are those of whole runs of a suite, embedded, from the runner's start until its data is gone.
It needs what scripts/setup installs.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from clients import Client, milliseconds
from rig import BINARIES, ROOT, SECRET, free_port, is_listening, until
from versus import Figures

PYTHON = str(ROOT / ".venv/bin/python")
ENDPOINTS = {"Playwright": ["node", "sdk-endpoint.js"], "pytest": [PYTHON, "sdk_endpoint.py"]}
SLOW = {"TESTS": 80, "TEST_MS": 300, "UP_MS": 300, "DOWN_MS": 200}
INSTANT = {"TESTS": 500, "TEST_MS": 0, "UP_MS": 0, "DOWN_MS": 0}


def packages() -> Figures:
    figures = {}
    for runner in ENDPOINTS:
        with project(runner, SLOW) as seconds:
            by_hand, ours = seconds("hand-written", 2), seconds("setpiece", 2)
        figures[f"{runner}, 300 ms tests, hand-written (s)"] = by_hand
        figures[f"{runner}, 300 ms tests, Setpiece (s)"] = ours
        figures[f"{runner}, 300 ms tests, times faster"] = by_hand / ours

        with project(runner, INSTANT) as seconds:
            # With one worker there is no look-ahead, so each test waits for its `up` and its `down`.
            for workers in (1, 2):
                added = seconds("setpiece", workers) - seconds("hand-written", workers)
                tests_of_a_worker = INSTANT["TESTS"] / workers
                figures[f"{runner}, instant, workers={workers}, added ms a test"] = added * 1000 / tests_of_a_worker
    return figures


def command(runner: str, workers: int) -> list[str]:
    if runner == "Playwright":
        return [str(ROOT / "node_modules/.bin/playwright"), "test", "--reporter=dot", f"--workers={workers}"]
    plugins = ["-p", "setpiece.pytest_plugin", "-p", "no:playwright"]
    return [PYTHON, "-m", "pytest", "-q", *plugins, f"-n{workers if workers > 1 else 0}", "test_timed.py"]


@contextmanager
def project(runner: str, sizes: dict[str, int]) -> Iterator[Callable[[str, int], float]]:
    """Starts an endpoint, and yields a function that times the suite with a fixture and a number of workers."""
    with tempfile.TemporaryDirectory(prefix="setpiece-bench-") as name:
        folder, port = Path(name), free_port()
        copy_files(folder)
        (folder / "setpiece.yaml").write_text(f"url: http://127.0.0.1:{port}/sdk\nrecipes: recipes.yaml\n")
        env = {name: value for name, value in os.environ.items() if not name.startswith("SETPIECE_")}
        env |= {name: str(value) for name, value in sizes.items()}
        env |= {"SETPIECE_BINARY": str(BINARIES / "setpiece"), "SETPIECE_HOME": str(folder / "home")}
        env |= {"SETPIECE_SDK_SECRET": SECRET, "PORT": str(port)}

        def run(fixture: str, workers: int, **more: str) -> None:
            variables = env | {"FIXTURE": fixture} | more
            ended = subprocess.run(command(runner, workers), cwd=folder, env=variables, capture_output=True, text=True)
            if ended.returncode != 0 or Client(port).json("GET", "/") != 0:
                raise RuntimeError(f"the suite failed, or left rows:\n{ended.stdout}{ended.stderr}")

        endpoint = subprocess.Popen(ENDPOINTS[runner], cwd=folder, env=env)
        try:
            until(lambda: is_listening(port))
            # This fills the runner's caches, for both fixtures.
            run("setpiece", 1, TESTS="1")
            yield lambda fixture, workers: milliseconds(lambda: run(fixture, workers)) / 1000
        finally:
            endpoint.kill()
            endpoint.wait()


def copy_files(folder: Path) -> None:
    shutil.copytree(ROOT / "bench/suites", folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "packages/python/setpiece", folder / "setpiece")
    shutil.copytree(ROOT / "packages/npm", folder / "node_modules/setpiece")
    for library in ["@autonoma-ai", "@playwright", "zod"]:
        (folder / "node_modules" / library).symlink_to(ROOT / "node_modules" / library)
    (folder / "package.json").write_text('{ "type": "module" }')
