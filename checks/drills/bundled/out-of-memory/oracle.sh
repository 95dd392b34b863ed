#!/bin/sh
# The cache had lost its limit, and grew until the process was killed.
set -eu
echo 'CACHE_PAGES=16' >etc/catalog.env
service restart catalog
