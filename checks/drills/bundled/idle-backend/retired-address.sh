#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-nginx.sh" shop "upstream shop { server 127.0.0.1:$PORT_OLD_SHOP; }"
service restart proxy
