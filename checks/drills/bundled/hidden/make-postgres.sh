#!/bin/sh
# Makes a PostgreSQL cluster. The first argument is its limit on connections. Each other one is a
# role, whose password goes into the vault. The first role owns a database of the same name.
set -eu
limit=$1
shift
mkdir -m 700 etc/vault data/postgres
[ "$(id -u)" != 0 ] || chown nobody data/postgres
as-postgres initdb --no-sync --no-locale --encoding UTF8 --auth reject --username postgres data/postgres
echo 'host all all 127.0.0.1/32 scram-sha-256' >data/postgres/pg_hba.conf
cat >>data/postgres/postgresql.conf <<END
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
max_connections = $limit
END
{
  for role in postgres "$@"; do
    setpiece key generate >"etc/vault/$role"
    [ "$role" = postgres ] || echo "CREATE ROLE $role LOGIN"
    echo "ALTER ROLE $role PASSWORD '$(cat "etc/vault/$role")'"
  done
  echo "CREATE DATABASE $1 OWNER $1"
} | as-postgres postgres --single -D data/postgres postgres
