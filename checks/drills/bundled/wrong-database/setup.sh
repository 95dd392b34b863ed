#!/bin/sh
set -eu
shopctl migrate
for name in setpiece scheduler up-worker down-worker; do
  echo "SETPIECE_DATABASE_URL=sqlite:$DRILL_DIR/data/setpiece.db" >"etc/$name.env"
done
