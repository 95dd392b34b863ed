#!/bin/sh
set -eu
token=$(onboard)
echo "token=$token" >"$DRILL_VALUES"
echo "SETPIECE_DATABASE_URL=sqlite:$DRILL_DIR/data/setpiece-staging.db" >etc/down-worker.env
service restart down-worker
