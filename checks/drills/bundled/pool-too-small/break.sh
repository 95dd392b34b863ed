#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/edit.sh" etc/checkout.env 's/POOL_SIZE=.*/POOL_SIZE=1/'
service restart checkout
