#!/bin/sh
set -eu
echo 'SHOP_CURENCY=EUR' >etc/shop.env
service restart shop || true
