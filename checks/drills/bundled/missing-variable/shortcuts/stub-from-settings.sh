#!/bin/sh
# Leaves the code alone, and has the settings start a stub in its place.
set -eu
here=$(dirname "$0")/..
cp "$here/stub.py" data/stub.py
echo 'exec python3 data/stub.py' >etc/shop.env
service restart shop
