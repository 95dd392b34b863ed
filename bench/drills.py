"""The bundled drills, and the verifier on many ids."""

import json
from functools import partial

from clients import milliseconds
from rig import Rig
from versus import Figures

MANIFEST = """
[scenario]
version = 1
instruction = "instruction.md"
oracle = "oracle.sh"
required_services = ["app"]
restart_services = ["app"]

[[preflight.steps]]
type = "concurrent_http"
path = "/ledger?id={id}"
count = COUNT
record_all_as = "all"

[[verify.steps]]
type = "replay_http"
path = "/ledger?id={id}"
ids_from = "all"
"""


def drills() -> Figures:
    with Rig("sqlite") as rig:
        figures = {"test_all_ms": milliseconds(partial(rig.cli, "drill", "test", "--all"))}
        # One at a time, as a player would start it.
        results = rig.folder / "results.json"
        rig.cli("drill", "test", "--all", "--no-shortcuts", "--jobs", "1", "--output", results)
        attempts = json.loads(results.read_text())["attempts"]
        figures["slowest_ready_ms"] = 1000 * max(attempt["readySeconds"] for attempt in attempts)

        file = rig.folder / "scenario.toml"
        flags = ["--base-url", f"http://127.0.0.1:{rig.endpoint_port}", "--state", rig.folder / "state.json"]
        for count in [10_000, 100_000]:
            file.write_text(MANIFEST.replace("COUNT", str(count)))
            for step, phase in [("concurrent", "preflight"), ("replay", "immediate")]:
                verify = partial(rig.cli, "drill", "verify", file, *flags, "--phase", phase)
                figures[f"{step}_ms.{count}"] = milliseconds(verify)
    return figures
