"""Callers for what the yardstick does not drive."""

import json
import random
import selectors
import socket
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from rig import Json, Rig


class Client:
    def __init__(self, port: int, token: str = "") -> None:
        self.connection = HTTPConnection("127.0.0.1", port, timeout=300)
        self.headers = {"authorization": f"Bearer {token}"}

    def text(self, method: str, path: str, body: Json = None) -> bytes:
        """Like the command line, it sends a key with each request for an instance."""
        headers = dict(self.headers)
        if method == "POST" and "/instances?" in path:
            headers["idempotency-key"] = str(uuid.uuid4())
        self.connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {content[:300]!r}")
        return content

    def json(self, method: str, path: str, body: Json = None) -> Json:
        return json.loads(self.text(method, path, body))

    def up(self, wait: int = 30, **fields: object) -> Json:
        return self.json("POST", f"/v1/apps/shop/instances?wait={wait}", {"scenario": "standard", **fields})


def api(rig: Rig) -> Client:
    return Client(rig.port, rig.token)


def ledger(rig: Rig) -> Json:
    return Client(rig.endpoint_port).json("GET", "/ledger")


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def for_each(rig: Rig, count: int, work: Callable[[Client, int], object], threads: int = 16) -> None:
    def share(first: int) -> None:
        client = api(rig)
        for number in range(first, count, threads):
            work(client, number)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(share, range(threads)))


def lifecycles_per_second(rig: Rig, apps: list[str], seconds: float, warmup: float = 2) -> float:
    """One closed-loop client for each entry of `apps`, on bare sockets so that Python keeps up."""
    head = f" HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {rig.token}\r\n".encode()
    selector = selectors.DefaultSelector()
    for app in apps:
        connection = socket.create_connection(("127.0.0.1", rig.port))
        body = b'idempotency-key: %032x\r\ncontent-length: 23\r\n\r\n{"scenario":"standard"}'
        up = f"POST /v1/apps/{app}/instances?wait=30".encode() + head + body
        connection.sendall(up % random.getrandbits(128))
        selector.register(connection, selectors.EVENT_READ, (connection, up))

    start = time.monotonic() + warmup
    counted = 0
    while selector.get_map():
        now = time.monotonic()
        for key, _ in selector.select():
            connection, up = key.data
            reply = connection.recv(65536)
            if b'"UP_SUCCESS"' in reply:
                at = reply.index(b'{"id":"') + 7
                connection.sendall(b"DELETE /v1/instances/" + reply[at : at + 36] + b"?wait=30" + head + b"\r\n")
            elif b'"DOWN_SUCCESS"' not in reply:
                raise RuntimeError(reply[:500])
            elif now < start + seconds:
                counted += now >= start
                connection.sendall(up % random.getrandbits(128))
            else:
                selector.unregister(connection)
                connection.close()
    return counted / seconds
