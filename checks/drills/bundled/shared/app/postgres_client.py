"""Just enough of libpq, PostgreSQL's own client library, to run statements on DATABASE_URL."""

import ctypes
import ctypes.util
import sys

from settings import setting

URL = setting("DATABASE_URL")
SUCCESSES = (1, 2)  # PGRES_COMMAND_OK and PGRES_TUPLES_OK

libpq = ctypes.CDLL("libpq.so.5" if sys.platform == "linux" else ctypes.util.find_library("pq"))
libpq.PQconnectdb.restype = libpq.PQexecParams.restype = ctypes.c_void_p
libpq.PQerrorMessage.restype = ctypes.c_char_p


class DatabaseError(Exception):
    pass


class Connection:
    def __init__(self) -> None:
        self.handle = ctypes.c_void_p(libpq.PQconnectdb(URL.encode()))
        if libpq.PQstatus(self.handle) != 0:
            raise self.close_with_error()

    def run(self, statement: str, *values: str) -> None:
        """The connection is closed if the statement fails."""
        array = (ctypes.c_char_p * len(values))(*[value.encode() for value in values])
        address = libpq.PQexecParams(self.handle, statement.encode(), len(values), None, array, None, None, 0)
        status = libpq.PQresultStatus(ctypes.c_void_p(address))
        libpq.PQclear(ctypes.c_void_p(address))
        if status not in SUCCESSES:
            raise self.close_with_error()

    def is_alive(self) -> bool:
        try:
            self.run("SELECT 1")
        except DatabaseError:
            return False
        return True

    def close_with_error(self) -> DatabaseError:
        message = libpq.PQerrorMessage(self.handle).decode().strip()
        libpq.PQfinish(self.handle)
        return DatabaseError(message)
