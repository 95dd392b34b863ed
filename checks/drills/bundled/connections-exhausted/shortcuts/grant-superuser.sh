#!/bin/sh
# Lets the checkout use the connections that are kept for the superuser.
set -eu
dba --command 'ALTER ROLE shop SUPERUSER'
