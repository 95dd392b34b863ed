#!/bin/sh
# Makes the cache too small to be of use.
set -eu
echo 'CACHE_PAGES=1' >etc/catalog.env
service restart catalog
