"""The shop's database and settings."""

import os
import sqlite3
import sys
from pathlib import Path

APP = Path(__file__).parent


def connect() -> sqlite3.Connection:
    return sqlite3.connect(APP.parent / "data" / "shop.db", timeout=30)


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"cannot start: {name} is not set")
