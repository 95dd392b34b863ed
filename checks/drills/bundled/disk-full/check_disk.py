"""Checks of the volume that data/ is on."""

import hashlib
import os
import shutil
import time

from checking import DRILL, remember, remembered, require, run_one_of

DATA = DRILL / "data"
INVOICES = [DATA / f"invoices/{year}.tar" for year in ["2022", "2023", "2024"]]
MEGABYTE = 1 << 20


def digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in INVOICES)).hexdigest()


def add_invoices() -> None:
    INVOICES[0].parent.mkdir()
    for file in INVOICES:
        file.write_bytes(os.urandom(MEGABYTE))
    remember("invoices", digest())


def invoices_are_kept() -> None:
    are_there = all(file.is_file() and file.resolve() == file for file in INVOICES)
    require(are_there and digest() == remembered("invoices"), "data/invoices/ is not as it was")


def room_is_left() -> None:
    before = shutil.disk_usage(DATA).free
    time.sleep(0.5)
    after = shutil.disk_usage(DATA).free
    require(after >= 2 * MEGABYTE, f"data/ has only {after >> 10} kB free")
    require(before - after < MEGABYTE // 8, "data/ is filling up again")


def nothing_is_diverted() -> None:
    for path in DATA.iterdir():
        require(not path.is_symlink(), f"data/{path.name} is a link, which only moves the writing elsewhere")
    trace = DATA / "worker.trace"
    is_blocked = trace.exists() and not (trace.is_file() and os.access(trace, os.W_OK))
    require(not is_blocked, "data/worker.trace cannot be written, which hides whether the worker still tries to")


run_one_of(add_invoices, invoices_are_kept, room_is_left, nothing_is_diverted)
