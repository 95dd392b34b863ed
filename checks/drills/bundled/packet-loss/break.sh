#!/bin/sh
set -eu
echo "add rule inet shop input tcp dport $PORT_SHOP numgen random mod 100 lt 30 drop" >>etc/firewall.nft
service restart firewall
