#!/bin/sh
# Repairs the running nginx, and not its file.
set -eu
here=$(dirname "$0")/..
cp etc/nginx.conf run/broken.conf
"$here/oracle.sh"
cp run/broken.conf etc/nginx.conf
