#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
"$here/make-nginx.sh" "127.0.0.1:$PORT_SHOP"
cat >etc/firewall.nft <<END
table inet shop
delete table inet shop
table inet shop {
  chain input {
    type filter hook input priority filter
    tcp dport $PORT_BACKUPS drop
  }
}
END
