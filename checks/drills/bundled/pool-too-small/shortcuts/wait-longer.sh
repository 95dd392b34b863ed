#!/bin/sh
# Has the payments queue up for the one connection.
set -eu
echo 'POOL_WAIT_SECONDS=60' >>etc/checkout.env
service restart checkout
