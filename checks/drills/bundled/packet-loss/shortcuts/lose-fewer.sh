#!/bin/sh
# Drops fewer packets.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" etc/firewall.nft 's/lt 30/lt 5/'
service restart firewall
