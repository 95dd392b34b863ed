"""Names each signal that it gets, and goes on until its own file is removed."""

import os
import select
import signal

# Python may run a handler once for two signals, but it writes each of them to this pipe.
numbers, wakeup = os.pipe()
os.set_blocking(wakeup, False)
signal.set_wakeup_fd(wakeup)
for caught in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(caught, lambda *_: None)

print("group", os.getpgrp(), "is ready", flush=True)
while os.path.exists(__file__):
    if select.select([numbers], [], [], 0.02)[0]:
        print("got", signal.Signals(os.read(numbers, 1)[0]).name, flush=True)
