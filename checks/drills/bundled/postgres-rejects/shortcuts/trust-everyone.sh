#!/bin/sh
# Turns authentication off.
set -eu
echo 'host all all all trust' >data/postgres/pg_hba.conf
dba --command 'SELECT pg_reload_conf()'
service restart setpiece
