#!/bin/sh
set -eu
echo 'CACHE_PAGES=16' >etc/catalog.env
