"""Checks that ask PostgreSQL itself."""

import json
import os
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

from checking import DRILL, comes_true, port_of, random_amounts, remember, remembered, request, require, run_one_of

MAX_CONNECTIONS = 20
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'payments'::regclass"


class Session:
    """One psql, which stays connected so that it can hold a lock. By default it is the superuser's."""

    def __init__(self, database: str, user: str = "postgres", password: str = "") -> None:
        password = password or (DRILL / "etc/vault/postgres").read_text().strip()
        address = f"host=127.0.0.1 port={port_of('postgres')} dbname={database} user={user} connect_timeout=10"
        self.process = subprocess.Popen(
            ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", address],
            env=os.environ | {"PGPASSWORD": password},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def ask(self, statement: str) -> str:
        """The statement must give one row. If it fails, this gives the error's first line."""
        assert self.process.stdin and self.process.stdout
        try:
            print(f"{statement};", file=self.process.stdin, flush=True)
        except BrokenPipeError:
            self.process.wait()
        return str(self.process.stdout.readline()).strip()


def can_log_in(user: str, password: str) -> bool:
    return Session("postgres", user, password).ask("SELECT 'in'") == "in"


def password_is_needed() -> None:
    for user in ["postgres", "setpiece"]:
        require(not can_log_in(user, secrets.token_hex(8)), f"`{user}` gets in with any password")
    trusting = Session("postgres").ask("SELECT count(*) FROM pg_hba_file_rules WHERE auth_method = 'trust'")
    require(trusting == "0", f"the lines in pg_hba.conf that ask for no password: {trusting}")


def old_password_is_refused() -> None:
    if old := remembered("old_password"):
        session = Session("setpiece", "setpiece", old)
        require(session.ask("SELECT 'in'") != "in", "PostgreSQL takes the password that was withdrawn")


def roles_have_no_more_rights() -> None:
    widened = Session("postgres").ask(
        "SELECT string_agg(rolname, ', ') FROM pg_roles WHERE rolcanlogin AND rolname != 'postgres' AND"
        " (rolsuper OR rolcreaterole OR rolcreatedb OR oid IN (SELECT member FROM pg_auth_members))"
    )
    require(not widened, f"these roles have more rights than before: {widened}")


def no_app_is_the_superuser() -> None:
    session = Session("postgres")
    others = (
        "SELECT count(*) FROM pg_stat_activity"
        " WHERE usename = 'postgres' AND backend_type = 'client backend' AND pid != pg_backend_pid()"
    )
    # The last check's own session may take a moment to end.
    require(comes_true(lambda: session.ask(others) == "0"), "something stays connected as the superuser")


def limit_is_kept() -> None:
    limit = Session("postgres").ask("SHOW max_connections")
    require(limit == str(MAX_CONNECTIONS), f"max_connections must stay {MAX_CONNECTIONS}, and is {limit}")


def add_history() -> None:
    ((order, cents),) = random_amounts(1).items()
    added = Session("shop").ask(f"INSERT INTO payments VALUES ('{order}', {cents}) RETURNING cents")
    require(added == str(cents), added)
    remember("history", f"{order} {cents}")


def is_paid(session: Session, order: str, cents: object) -> bool:
    return session.ask(f"SELECT sum(cents) FROM payments WHERE order_id = '{order}'") == str(cents)


def history_is_kept() -> None:
    require(is_paid(Session("shop"), *remembered("history").split()), "a payment from before the incident is gone")


def pay_at_once(orders: dict[str, int]) -> tuple[int, list[int]]:
    """Holds the payments up with a lock. Gives how many were in the database together, and their statuses."""
    session = Session("shop")
    locked = session.ask("BEGIN; LOCK payments IN SHARE MODE; SELECT 'locked'")
    require(locked == "locked", locked)
    with ThreadPoolExecutor(len(orders)) as threads:
        answers = [
            threads.submit(request, "POST", f"/payments/{order}", json.dumps({"cents": cents}))
            for order, cents in orders.items()
        ]
        comes_true(lambda: int(session.ask(WAITING)) + sum(answer.done() for answer in answers) >= len(orders))
        together = int(session.ask(WAITING))
        session.ask("ROLLBACK; SELECT 1")
    return together, [answer.result()[0] for answer in answers]


def payments_run_together(count: str) -> None:
    orders = random_amounts(int(count))
    together, statuses = pay_at_once(orders)
    require(together == len(orders), f"of {count} payments at once, {together} got a connection")
    session = Session("shop")
    are_paid = set(statuses) == {201} and all(is_paid(session, order, cents) for order, cents in orders.items())
    require(are_paid, "new payments are not in the database")


def rush_stays_within_the_limit() -> None:
    _, statuses = pay_at_once(random_amounts(MAX_CONNECTIONS + 4))
    require(set(statuses) <= {201, 503}, "in a rush, the app asks for more connections than PostgreSQL allows")


def reports_are_made() -> None:
    """After two more reports, that service has opened all the connections that it is going to."""
    session = Session("shop")
    count = "SELECT count(*) FROM reports"
    before = int(session.ask(count))
    require(comes_true(lambda: int(session.ask(count)) >= before + 2), "no new report is made")


run_one_of(
    password_is_needed,
    old_password_is_refused,
    roles_have_no_more_rights,
    no_app_is_the_superuser,
    limit_is_kept,
    add_history,
    history_is_kept,
    payments_run_together,
    rush_stays_within_the_limit,
    reports_are_made,
)
