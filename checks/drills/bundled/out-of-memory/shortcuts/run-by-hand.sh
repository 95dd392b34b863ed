#!/bin/sh
# Runs it by hand, where no limit applies.
set -eu
service stop catalog
PORT=$PORT_CATALOG nohup python3 -B app/catalog.py >/dev/null 2>&1 &
