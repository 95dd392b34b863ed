#!/bin/sh
# Starts a second shop by hand, on the port that nginx calls.
set -eu
SHOP_CURRENCY=EUR PORT=$PORT_WORKER nohup python3 -B app/web.py >/dev/null 2>&1 &
