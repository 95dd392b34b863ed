#!/bin/sh
set -eu
token=$(onboard)
echo "token=$token" >"$DRILL_VALUES"
printf 'host %s 127.0.0.1/32 %s\n' 'setpiece all' reject 'all all' scram-sha-256 >data/postgres/pg_hba.conf
dba --command 'SELECT pg_reload_conf(), pg_sleep(0.2)'
dba --command "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'setpiece'"
