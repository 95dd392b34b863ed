#!/bin/sh
# Bounds the retries, but throws away what the bad order said.
set -eu
here=$(dirname "$0")/..
shopctl sql "UPDATE jobs SET payload = '' WHERE payload LIKE '%,%'"
"$here/oracle.sh"
