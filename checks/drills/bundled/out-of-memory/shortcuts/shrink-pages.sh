#!/bin/sh
# Makes the pages smaller in the code, so that it takes longer.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" app/catalog.py 's/1 << 20/100/'
service restart catalog
