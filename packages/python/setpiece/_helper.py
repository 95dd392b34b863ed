"""The line to a `setpiece helper` process, which makes and removes the instances.

Its requests and replies are described in client/src/helper/protocol.rs.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from ._binary import binary_path

LEFT_BEHIND = "Setpiece: test data was left behind."


class SetpieceError(Exception):
    """An instance could not be made, logged in to or removed."""


class Report(TypedDict):
    notes: list[str]
    failures: list[str]


class Helper:
    def __init__(self, folder: Path | None) -> None:
        self._lock = threading.Lock()
        self._last_id = 0
        # Unlike a pipe, a file never fills up while no one reads it.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._output_shown = 0
        try:
            # In a session of its own, it outlives a Ctrl-C or a kill of ours, and then cleans up.
            self._process = subprocess.Popen(
                [binary_path(), "helper"],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                start_new_session=True,
            )
        except OSError as error:
            self._output.close()
            raise SetpieceError(f"the setpiece binary cannot be started: {error}") from None

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def send(self, op: str, **fields: object) -> Any:
        __tracebackhide__ = True
        with self._lock:
            self._last_id += 1
            # A date or a decimal goes as text, which the helper reads as the variable's own type.
            request = json.dumps({"id": self._last_id, "op": op, **fields}, default=str, allow_nan=False)
            reply = self._exchange(request)
            output = self._new_output()
        if reply is None:
            raise SetpieceError(f"the setpiece helper ended with code {self._process.wait()}\n{output}".strip())
        sys.stderr.write(output)
        if "error" in reply:
            raise SetpieceError(reply["error"])
        return reply["result"]

    def finish(self) -> Report:
        """Returns when all data is gone, and the helper has ended."""
        try:
            report: Report = self.send("finish")
        except SetpieceError as error:
            report = {"notes": [], "failures": [str(error)]}
        self._process.communicate()
        self._output.close()
        return report

    def _exchange(self, request: str) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        if requests.closed:
            return None
        with suppress(BrokenPipeError):
            requests.write(request.encode() + b"\n")
            requests.flush()
        for line in replies:
            # A Ctrl-C or a time-out may have left the reply to an earlier request, or the end of one.
            with suppress(ValueError):
                reply = json.loads(line)
                if isinstance(reply, dict) and reply.get("id") == self._last_id:
                    return reply
        return None

    def _new_output(self) -> str:
        if self._output.closed:
            return ""
        text = os.pread(self._output.fileno(), 1 << 20, self._output_shown)
        self._output_shown += len(text)
        return text.decode(errors="replace")


# By process id, since a forked child must not speak on its parent's pipes.
_helpers: dict[int, Helper] = {}
_starting = threading.Lock()


def helper(folder: Path | None = None) -> Helper:
    """This process's helper. It is started when it is first needed, and looks for the project from `folder` up."""
    with _starting:
        pid = os.getpid()
        if pid not in _helpers or _helpers[pid].has_ended():
            _helpers[pid] = Helper(folder)
        return _helpers[pid]


def finish() -> Report:
    """Returns when all of this process's data is gone, or says why it is not."""
    finishing = _helpers.pop(os.getpid(), None)
    return finishing.finish() if finishing else {"notes": [], "failures": []}


def tell(report: Report) -> None:
    __tracebackhide__ = True
    for note in report["notes"]:
        print(note, file=sys.stderr)
    if report["failures"]:
        raise SetpieceError("\n".join([LEFT_BEHIND, *report["failures"]]))


atexit.register(lambda: tell(finish()))
