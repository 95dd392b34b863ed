#!/bin/sh
# Hides the loss behind quick retries.
set -eu
here=$(dirname "$0")/..
servers=$(for _ in 1 2 3 4 5 6 7 8; do printf 'server 127.0.0.1:%s max_fails=0; ' "$PORT_SHOP"; done)
"$here/make-nginx.sh" shop "proxy_connect_timeout 20ms; upstream shop { $servers }"
service restart proxy
