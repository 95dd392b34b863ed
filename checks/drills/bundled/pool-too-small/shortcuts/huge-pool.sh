#!/bin/sh
# Allows more connections than PostgreSQL has.
set -eu
echo 'POOL_SIZE=500' >>etc/checkout.env
service restart checkout
