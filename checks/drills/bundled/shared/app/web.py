"""The shop's HTTP side. Orders are charged later, by the worker."""

from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from sqlite3 import Connection

import endpoint
from store import connect, setting

CURRENCY = setting("SHOP_CURRENCY")


def order_state(db: Connection, order: str) -> str:
    (charges,) = db.execute("SELECT count(*) FROM charges WHERE order_id = ?", [order]).fetchone()
    if charges:
        return "charged once" if charges == 1 else f"charged {charges} times"
    job = db.execute("SELECT state FROM jobs WHERE order_id = ? ORDER BY number DESC", [order]).fetchone()
    return str(job[0]) if job else "unknown"


def answer(db: Connection, method: str, path: list[str], body: str) -> tuple[int, str]:
    match method, path:
        case "GET", ["health"]:
            return 200, "ok"
        case "GET", ["currency"]:
            return 200, CURRENCY
        case "POST", ["orders", order]:
            db.execute("INSERT INTO jobs (order_id, payload) VALUES (?, ?)", [order, body])
            return 202, "queued"
        case "GET", ["orders", order]:
            return 200, order_state(db, order)
        case "GET", ["customers", name]:
            found = db.execute("SELECT 1 FROM customers WHERE name = ?", [name]).fetchone()
            return (200, "present") if found else (404, "no such customer")
        case "POST", ["api", "autonoma"]:
            return 200, endpoint.answer(db, body)
    return 404, "not found"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        with closing(connect()) as db, db:
            status, text = answer(db, self.command, self.path.strip("/").split("/"), body)
        self.send_response(status)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 256


Server(("127.0.0.1", int(setting("PORT"))), Handler).serve_forever()
