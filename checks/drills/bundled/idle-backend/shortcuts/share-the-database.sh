#!/bin/sh
# Gives the old shop the new database, and leaves the traffic with it.
set -eu
here=$(dirname "$0")/..
"$here/move-orders.sh"
cp etc/shop.env etc/old-shop.env
service restart old-shop
