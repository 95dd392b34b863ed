#!/bin/sh
set -eu
token=$(onboard)
echo "token=$token" >"$DRILL_VALUES"
dba --command 'ALTER ROLE setpiece CONNECTION LIMIT 0'
dba --command "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'setpiece'"
