#!/bin/sh
# A rule from a resilience test was left in the firewall, and dropped packets at random.
set -eu
sed -i /numgen/d etc/firewall.nft
service restart firewall
