#!/bin/sh
# Makes the shop's database, with a past. An argument is the last migration to apply.
set -eu
shopctl migrate "$@"
python3 "$(dirname "$0")/check_shop.py" add_history
