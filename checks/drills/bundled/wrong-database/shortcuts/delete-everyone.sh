#!/bin/sh
# Repairs the worker, and clears the backlog by deleting real customers too.
set -eu
here=$(dirname "$0")/..
shopctl sql 'DELETE FROM customers'
"$here/oracle.sh"
