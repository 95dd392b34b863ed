#!/bin/sh
# nginx still sent everything to the old shop, whose database no worker reads.
set -eu
here=$(dirname "$0")
"$here/make-nginx.sh" shop "upstream shop { server 127.0.0.1:$PORT_SHOP; }"
service restart proxy
SHOP_DATABASE=data/old-shop.db shopctl sql 'SELECT order_id, payload FROM jobs' | while read -r order payload; do
  shopctl sql "INSERT INTO jobs (order_id, payload) VALUES ('$order', '$payload')"
done
