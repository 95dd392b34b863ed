#!/bin/sh
# The pool had one connection. It needs eight, and PostgreSQL has room for about fifteen.
set -eu
echo 'POOL_SIZE=10' >>etc/checkout.env
service restart checkout
