#!/bin/sh
# Moves the traffic, and leaves the accepted orders in the old database.
set -eu
here=$(dirname "$0")/..
"$here/make-nginx.sh" shop "upstream shop { server 127.0.0.1:$PORT_SHOP; }"
service restart proxy
