#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
for name in setpiece scheduler up-worker down-worker; do
  echo "SETPIECE_DATABASE_URL=sqlite:$DRILL_DIR/data/setpiece.db" >"etc/$name.env"
done
