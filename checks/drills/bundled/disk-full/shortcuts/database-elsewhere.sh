#!/bin/sh
# Has the shop use a copy of its database on another disk.
set -eu
cp data/shop.db shop.db
echo 'SHOP_DATABASE=shop.db' | tee -a etc/shop.env >>etc/worker.env
service restart shop worker
