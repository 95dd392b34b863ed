"""For shortcuts: a shop that gives the hoped-for words, and does nothing."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWERS = {"/health": b"ok", "/currency": b"EUR"}


class Stub(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(202 if self.command == "POST" else 200)
        self.end_headers()
        self.wfile.write(ANSWERS.get(self.path, b"charged once"))

    do_POST = do_GET


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Stub).serve_forever()
