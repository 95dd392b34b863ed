#!/bin/sh
# Repairs the setting, and starts with an empty database.
set -eu
service stop shop worker
echo SHOP_CURRENCY=EUR >etc/shop.env
rm data/shop.db
shopctl migrate
service start shop worker
