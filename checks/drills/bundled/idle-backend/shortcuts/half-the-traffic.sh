#!/bin/sh
# Adds the new shop beside the old one.
set -eu
here=$(dirname "$0")/..
"$here/move-orders.sh"
"$here/make-nginx.sh" shop "upstream shop { server 127.0.0.1:$PORT_SHOP; server 127.0.0.1:$PORT_OLD_SHOP; }"
service restart proxy
