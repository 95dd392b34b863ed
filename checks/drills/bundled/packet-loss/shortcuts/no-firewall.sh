#!/bin/sh
# Removes every rule, the good one too.
set -eu
nft delete table inet shop
: >etc/firewall.nft
