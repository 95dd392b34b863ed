#!/bin/sh
# Removes the rule from the running firewall, and not from its file.
set -eu
grep -v numgen etc/firewall.nft | nft --file -
