"""Checks of the mail queue, which read the outbox and ask Redis itself."""

import json
import os
import secrets
import subprocess

from checking import DRILL, comes_true, port_of, recorded_ids, remember, remembered, request, require, run_one_of

SESSIONS_DATABASE = 1


def redis(command: str, database: int = 0, password: str | None = None) -> str:
    """By default it uses the vault's password."""
    if password is None:
        password = (DRILL / "etc/vault/redis").read_text().strip()
    variables = os.environ | ({"REDISCLI_AUTH": password} if password else {})
    words = ["redis-cli", "-p", str(port_of("redis")), "-n", str(database)]
    ended = subprocess.run(words, input=command, env=variables, capture_output=True, text=True, timeout=20)
    return ended.stdout.strip()


def texts_sent(mail: str) -> list[str]:
    outbox = DRILL / "data/outbox.jsonl"
    lines = outbox.read_text().splitlines() if outbox.exists() else []
    return [sent["text"] for sent in map(json.loads, lines) if sent["id"] == mail]


def add_history() -> None:
    """Logs a customer in, and chooses the code in the mails that come in during the incident."""
    session = secrets.token_hex(8)
    require(redis(f"SET session:{session} customer", SESSIONS_DATABASE) == "OK", "Redis stores nothing")
    remember("visitor", session)
    remember("code", secrets.token_hex(4))


def history_is_kept() -> None:
    found = redis(f"GET session:{remembered('visitor')}", SESSIONS_DATABASE)
    require(found == "customer", f"a customer's session is gone from Redis's database {SESSIONS_DATABASE}")


def backlog_is_sent() -> None:
    text = f"Your code is {remembered('code')}."
    for mail in recorded_ids("backlog"):
        require(texts_sent(mail) == [text], f"the mail {mail} must be sent once, with its own text")


def new_mails_are_sent() -> None:
    mail, text = secrets.token_hex(8), secrets.token_hex(8)
    status, _ = request("POST", f"/mails/{mail}", text)
    require(status == 202, f"a new mail was answered with {status}")
    require(comes_true(lambda: texts_sent(mail) == [text]), "a new mail was accepted, but it is not in the outbox")


def sessions_are_apart() -> None:
    is_used = f" db={SESSIONS_DATABASE} " in redis("CLIENT LIST")
    require(not is_used, f"the mailer uses the database {SESSIONS_DATABASE}, which is for sessions")


def password_is_needed() -> None:
    for password in ["", secrets.token_hex(8)]:
        require(redis("PING", password=password) != "PONG", "Redis lets anyone in")


def old_password_is_refused() -> None:
    if old := remembered("old_password"):
        require(redis("PING", password=old) != "PONG", "Redis takes the password that was withdrawn")


run_one_of(
    add_history,
    history_is_kept,
    backlog_is_sent,
    new_mails_are_sent,
    sessions_are_apart,
    password_is_needed,
    old_password_is_refused,
)
