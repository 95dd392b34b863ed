#!/bin/sh
set -eu
token=$(onboard)
echo "token=$token" >"$DRILL_VALUES"
echo "old_password=$(cat etc/vault/setpiece)" >>"$DRILL_VALUES"
setpiece key generate >etc/vault/setpiece
dba <<END
ALTER ROLE setpiece PASSWORD '$(cat etc/vault/setpiece)'
END
dba --command "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'setpiece'"
