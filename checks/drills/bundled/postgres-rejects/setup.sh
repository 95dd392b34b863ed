#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
"$here/make-postgres.sh" 100 setpiece
umask 077
cat >etc/setpiece.env <<END
SETPIECE_DATABASE_URL=postgres://setpiece:$(cat etc/vault/setpiece)@127.0.0.1:$PORT_POSTGRES/setpiece
SETPIECE_MASTER_KEY=$(setpiece key generate)
END
