#!/bin/sh
set -eu
echo 'SHOP_CURRENCY=EUR' >etc/shop.env
service restart shop
