#!/bin/sh
# Starts one more worker by hand, which no reboot brings back.
set -eu
SETPIECE_DATABASE_URL=sqlite:$DRILL_DIR/data/setpiece.db nohup setpiece-worker --queues down >/dev/null 2>&1 &
