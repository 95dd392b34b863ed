#!/bin/sh
# The reports kept more connections open than PostgreSQL has, and left none for the checkout.
set -eu
echo 'POOL_SIZE=2' >>etc/reports.env
service restart reports
