"""The HTTP server that each of these apps uses."""

from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from settings import setting

# An app takes the method, the parts of the path and the body. It gives a status and a text.
App = Callable[[str, list[str], str], tuple[int, str]]


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def serve(app: App) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            try:
                if self.path == "/health":
                    status, text = 200, "ok"
                else:
                    status, text = app(self.command, self.path.strip("/").split("/"), body)
            except Exception as error:
                print(f"{self.command} {self.path}: {error!r}", flush=True)
                status, text = 500, "internal error"
            self.send_response(status)
            self.send_header("content-length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

    Server(("127.0.0.1", int(setting("PORT"))), Handler).serve_forever()
