#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
SHOP_DATABASE=data/old-shop.db shopctl migrate
printf '%s\n' SHOP_CURRENCY=EUR SHOP_DATABASE=data/old-shop.db >etc/old-shop.env
"$here/make-nginx.sh" shop "upstream shop { server 127.0.0.1:$PORT_SHOP; }"
