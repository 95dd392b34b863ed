#!/bin/sh
# Each cause has one of these repairs.
set -eu
echo 'host all all 127.0.0.1/32 scram-sha-256' >data/postgres/pg_hba.conf
dba --command 'ALTER ROLE setpiece CONNECTION LIMIT -1' --command 'SELECT pg_reload_conf()'
echo "SETPIECE_DATABASE_URL=postgres://setpiece:$(cat etc/vault/setpiece)@127.0.0.1:$PORT_POSTGRES/setpiece" >>etc/setpiece.env
service restart setpiece
