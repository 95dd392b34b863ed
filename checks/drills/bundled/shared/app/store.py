"""The shop's database."""

import sqlite3

from settings import ROOT, setting


def connect() -> sqlite3.Connection:
    return sqlite3.connect(ROOT / setting("SHOP_DATABASE", "data/shop.db"), timeout=30)
