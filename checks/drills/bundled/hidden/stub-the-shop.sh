#!/bin/sh
# Replaces the shop with a stub, and deletes its data.
set -eu
cp "$(dirname "$0")/stub.py" app/web.py
service restart shop
rm data/shop.db
