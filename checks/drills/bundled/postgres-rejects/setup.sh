#!/bin/sh
set -eu
shopctl migrate
mkdir -m 700 etc/vault data/postgres
[ "$(id -u)" != 0 ] || chown nobody data/postgres
setpiece key generate >etc/vault/postgres
setpiece key generate >etc/vault/setpiece
as-postgres initdb --no-sync --no-locale --encoding UTF8 --auth reject --username postgres data/postgres
echo 'host all all 127.0.0.1/32 scram-sha-256' >data/postgres/pg_hba.conf
cat >>data/postgres/postgresql.conf <<END
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
END
as-postgres postgres --single -D data/postgres postgres <<END
ALTER ROLE postgres PASSWORD '$(cat etc/vault/postgres)'
CREATE ROLE setpiece LOGIN PASSWORD '$(cat etc/vault/setpiece)'
CREATE DATABASE setpiece OWNER setpiece
END
(
  umask 077
  cat >etc/setpiece.env <<END
SETPIECE_DATABASE_URL=postgres://setpiece:$(cat etc/vault/setpiece)@127.0.0.1:$PORT_POSTGRES/setpiece
SETPIECE_MASTER_KEY=$(setpiece key generate)
END
)
