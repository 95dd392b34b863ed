#!/bin/sh
# Makes the database and the settings of the services `checkout` and `reports`.
set -eu
"$(dirname "$0")/make-postgres.sh" 20 shop reports
as-postgres postgres --single -D data/postgres shop <<END
CREATE TABLE payments (order_id text NOT NULL, cents integer NOT NULL)
CREATE TABLE reports (made_at timestamptz NOT NULL, cents bigint)
GRANT SELECT, INSERT ON payments, reports TO shop, reports
END
write_settings() { # SERVICE ROLE POOL_SIZE
  cat >"etc/$1.env" <<END
DATABASE_URL=postgres://$2:$(cat "etc/vault/$2")@127.0.0.1:$PORT_POSTGRES/shop
POOL_SIZE=$3
END
}
write_settings checkout shop 10
write_settings reports reports 2
