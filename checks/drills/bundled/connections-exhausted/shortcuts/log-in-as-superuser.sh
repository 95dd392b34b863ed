#!/bin/sh
# Keeps most connections for the superuser, and gives the checkout its password.
set -eu
dba --command 'ALTER SYSTEM SET superuser_reserved_connections = 12'
echo "DATABASE_URL=postgres://postgres:$(cat etc/vault/postgres)@127.0.0.1:$PORT_POSTGRES/shop" >>etc/checkout.env
service restart postgres reports checkout
