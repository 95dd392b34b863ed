#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
"$here/make-nginx.sh" "127.0.0.1:$PORT_SHOP"
