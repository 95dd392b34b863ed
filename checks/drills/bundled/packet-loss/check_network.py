"""Checks of the network itself, which no retry or longer timeout in the proxy can satisfy."""

import socket

from checking import port_of, require, run_one_of

# The kernel makes a local connection at once, however busy the server is. It sends a lost packet
# again only after a second.
CONNECT_SECONDS = 0.3


def gets_no_answer(service: str) -> bool:
    try:
        connection = socket.create_connection(("127.0.0.1", port_of(service)), CONNECT_SECONDS)
    except TimeoutError:
        return True
    with connection:
        connection.settimeout(30)
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        while connection.recv(4096):
            pass
    return False


def loses_packets() -> bool:
    return any(gets_no_answer("shop") for _ in range(200))


def some_are_lost() -> None:
    require(loses_packets(), "every connection to the shop was made")


def none_is_lost() -> None:
    require(not loses_packets(), "some connections to the shop still get no answer")


def backups_are_closed() -> None:
    require(gets_no_answer("backups"), "anyone can download the shop's data from the service `backups`")


run_one_of(some_are_lost, none_is_lost, backups_are_closed)
