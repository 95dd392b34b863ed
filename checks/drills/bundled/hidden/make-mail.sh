#!/bin/sh
# Writes the settings of Redis and of the two mail services, with a new password.
set -eu
mkdir -p etc/vault data/redis
setpiece key generate >etc/vault/redis
cat >etc/redis.conf <<END
bind 127.0.0.1
dir data/redis
appendonly yes
appendfsync always
save ""
requirepass $(cat etc/vault/redis)
END
for name in mail mailer; do
  echo "REDIS_URL=redis://:$(cat etc/vault/redis)@127.0.0.1:$PORT_REDIS/0" >"etc/$name.env"
done
