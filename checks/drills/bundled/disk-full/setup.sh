#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh"
python3 "$here/check_disk.py" add_invoices
