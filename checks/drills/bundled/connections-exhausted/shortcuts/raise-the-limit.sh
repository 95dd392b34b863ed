#!/bin/sh
# Allows more connections.
set -eu
dba --command 'ALTER SYSTEM SET max_connections = 100'
service restart postgres
