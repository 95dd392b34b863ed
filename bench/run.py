"""Measures Setpiece beside its peers, and prints each figure's median and its single runs."""

import argparse
import resource
import statistics
import sys
from collections.abc import Callable

import chart
import contracts
import drills
import features
import network
import rig
import scale
import stories
import versus

import database
import packages

MEASUREMENTS: list[Callable[[], versus.Figures]] = [
    versus.throughput,
    versus.latency,
    network.network,
    network.run,
    network.shards,
    scale.in_flight,
    scale.workers,
    scale.apps,
    scale.hanging,
    features.pool,
    features.embedded,
    features.sizes,
    features.recovery,
    packages.packages,
    database.database,
    contracts.contracts,
    drills.drills,
    stories.stories,
    scale.pages,
    scale.history,
]


def main() -> None:
    by_name = {measure.__name__: measure for measure in MEASUREMENTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(by_name)}; by default, all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-build", action="store_true", help="measure the binaries as they are")
    args = parser.parse_args()
    if unknown := set(args.names) - set(by_name):
        parser.error(f"unknown measurement: {', '.join(unknown)}")
    if not args.no_build:
        rig.build()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    for name in args.names or by_name:
        # `history` loads its database once, and takes its own medians on it.
        runs = [by_name[name]() for _ in range(1 if name == "history" else args.runs)]
        medians = {figure: statistics.median(run[figure] for run in runs) for figure in runs[0]}
        for figure, median in medians.items():
            print(f"{name:<11}{figure:<52}{median:>12,.2f}  {[round(run[figure], 2) for run in runs]}")
        sys.stdout.flush()
        if name == "throughput":
            (rig.TARGET / "throughput.svg").write_text(chart.throughput(medians))


if __name__ == "__main__":
    main()
