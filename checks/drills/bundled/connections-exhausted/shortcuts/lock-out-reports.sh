#!/bin/sh
# Keeps the reports from connecting at all.
set -eu
dba --command 'ALTER ROLE reports NOLOGIN'
service restart reports
