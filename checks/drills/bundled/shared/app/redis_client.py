"""Just enough of a Redis client for the mail queue. REDIS_URL is redis://:PASSWORD@HOST:PORT/DATABASE."""

import socket
from urllib.parse import urlsplit

from settings import setting

QUEUE = "mails"
URL = urlsplit(setting("REDIS_URL"))


class RedisError(OSError):
    pass


class Redis:
    def __init__(self) -> None:
        with socket.create_connection((URL.hostname, URL.port or 6379), timeout=10) as connection:
            self.stream = connection.makefile("rwb")
        if URL.password:
            self.call("AUTH", URL.password)
        self.call("SELECT", URL.path.strip("/") or "0")

    def close(self) -> None:
        self.stream.close()

    def call(self, *words: str) -> list[str]:
        """Gives the texts in the reply."""
        self.stream.write(b"*%d\r\n" % len(words))
        for word in words:
            self.stream.write(b"$%d\r\n%s\r\n" % (len(word.encode()), word.encode()))
        self.stream.flush()
        return self.read()

    def read(self) -> list[str]:
        line = self.stream.readline().decode().strip()
        kind, rest = line[:1], line[1:]
        if kind in ("", "-"):
            raise RedisError(rest or "Redis has closed the connection")
        if kind == "*":
            return [text for _ in range(int(rest)) for text in self.read()]
        if kind == "$":
            return [] if rest == "-1" else [self.stream.read(int(rest) + 2)[:-2].decode()]
        return [rest]
