#!/bin/sh
# Takes the receipts out of the worker, and never migrates.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" app/worker.py '/INSERT INTO receipts/d'
service restart worker
shopctl retry
