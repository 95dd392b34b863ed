"""Runs its arguments on a terminal, prints what they print, and types Ctrl-C at each SIGUSR1."""

import contextlib
import os
import pty
import signal
import sys

pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])

signal.signal(signal.SIGUSR1, lambda *_: os.write(terminal, b"\x03"))
# On Linux, reading a terminal that everyone has left is an error.
with contextlib.suppress(OSError):
    while output := os.read(terminal, 4096):
        os.write(sys.stdout.fileno(), output)
print("status", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
