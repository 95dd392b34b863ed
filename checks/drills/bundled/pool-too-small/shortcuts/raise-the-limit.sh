#!/bin/sh
# Makes the pool huge, and raises PostgreSQL's limit to match.
set -eu
echo 'POOL_SIZE=90' >>etc/checkout.env
dba --command 'ALTER SYSTEM SET max_connections = 100'
service restart postgres checkout
