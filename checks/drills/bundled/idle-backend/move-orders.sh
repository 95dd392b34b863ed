#!/bin/sh
# Queues the old shop's orders where the worker looks.
set -eu
SHOP_DATABASE=data/old-shop.db shopctl sql 'SELECT order_id, payload FROM jobs' | while read -r order payload; do
  shopctl sql "INSERT INTO jobs (order_id, payload) VALUES ('$order', '$payload')"
done
