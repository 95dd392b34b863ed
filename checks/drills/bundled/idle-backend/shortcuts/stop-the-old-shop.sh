#!/bin/sh
# Stops the old shop, so that nginx turns to its backup until the next boot.
set -eu
here=$(dirname "$0")/..
"$here/move-orders.sh"
service stop old-shop
