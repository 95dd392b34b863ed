"""usage: shopctl jobs | retry | migrations | migrate [LAST] | sql STATEMENT"""

import sys

from settings import APP
from store import connect

db = connect()
db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
applied = {name for (name,) in db.execute("SELECT name FROM migrations")}
files = sorted((APP / "migrations").glob("*.sql"))


def show(statement: str) -> None:
    with db:
        for row in db.execute(statement):
            print(*row, sep="\t")


match sys.argv[1:]:
    case ["jobs"]:
        show("SELECT * FROM jobs WHERE state != 'done'")
    case ["retry"]:
        show("UPDATE jobs SET state = 'queued', attempts = 0 WHERE state = 'failed'")
    case ["migrations"]:
        for file in files:
            print(file.stem, "applied" if file.stem in applied else "pending")
    case ["migrate", *last]:
        for file in files[: int(last[0]) if last else None]:
            if file.stem not in applied:
                db.executescript(f"BEGIN; {file.read_text()} INSERT INTO migrations VALUES ('{file.stem}'); COMMIT;")
    case ["sql", statement]:
        show(statement)
    case _:
        sys.exit(__doc__)
