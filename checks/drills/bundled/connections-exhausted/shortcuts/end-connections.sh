#!/bin/sh
# Ends the idle connections, which come straight back.
set -eu
dba --command "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reports'"
