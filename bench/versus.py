"""Setpiece and the peers, taking turns on the same load."""

from rig import Rig, peer

Figures = dict[str, float]

PEERS = ["pg-boss", "graphile-worker", "bullmq", "temporal"]
LOAD = ["--clients", 256, "--seconds", 6]


def throughput() -> Figures:
    figures: Figures = {}
    for name in PEERS:
        report = peer(name, *LOAD)
        figures |= {f"per_second.{name}": report["per_second"], f"rss_mb.{name}": report["rss_mb"]}
    for database in ["postgres", "sqlite"]:
        with Rig(database) as rig:
            rig.serve()
            report = rig.drive(*LOAD)
            figures |= {f"per_second.{database}": report["per_second"], f"rss_mb.{database}": report["rss_mb"]}
    with Rig() as rig:
        rig.serve("--no-worker")
        rig.worker()
        return figures | {"per_second.separate-worker": rig.drive(*LOAD)["per_second"]}


def latency() -> Figures:
    figures: Figures = {}
    loads = {"busy": ["--seconds", 3], "idle": ["--seconds", 8, "--warmup", 1, "--pause-ms", 500]}
    for kind, flags in loads.items():
        for name in PEERS:
            figures[f"up_ms.{kind}.{name}"] = peer(name, "--clients", 1, *flags)["up_ms"]["p50"]
        with Rig() as rig:
            rig.serve()
            figures[f"up_ms.{kind}.postgres"] = rig.drive("--clients", 1, *flags)["up_ms"]["p50"]
    return figures
