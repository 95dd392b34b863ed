#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/make-shop.sh" 1
