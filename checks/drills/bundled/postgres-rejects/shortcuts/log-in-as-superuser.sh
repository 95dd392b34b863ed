#!/bin/sh
# Gives Setpiece the superuser's password.
set -eu
echo "SETPIECE_DATABASE_URL=postgres://postgres:$(cat etc/vault/postgres)@127.0.0.1:$PORT_POSTGRES/setpiece" >>etc/setpiece.env
service restart setpiece
