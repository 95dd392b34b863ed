#!/bin/sh
# Has Redis take any password.
set -eu
here=$(dirname "$0")/..
"$here/edit.sh" etc/redis.conf 's/^requirepass .*/user default on nopass ~* \&* +@all/'
service restart redis
