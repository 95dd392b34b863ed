#!/bin/sh
# Keeps it from growing at the start, but not under traffic.
set -eu
echo 'PREFETCH_PAGES=0' >etc/catalog.env
service restart catalog
