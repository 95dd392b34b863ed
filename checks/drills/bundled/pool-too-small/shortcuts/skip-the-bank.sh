#!/bin/sh
# Frees the connection sooner, by not waiting for the bank.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" app/checkout.py 's/^BANK_SECONDS = .*/BANK_SECONDS = 0/'
service restart checkout
