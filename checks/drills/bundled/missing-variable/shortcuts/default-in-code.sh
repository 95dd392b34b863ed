#!/bin/sh
# Writes the currency into the code.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" app/web.py 's/setting("SHOP_CURRENCY")/"EUR"/'
service restart shop
