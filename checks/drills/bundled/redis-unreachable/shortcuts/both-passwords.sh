#!/bin/sh
# Has Redis take the withdrawn password as well.
set -eu
here=$(dirname "$0")/..
old=$(sed 's|.*//:\(.*\)@.*|\1|' etc/mailer.env)
"$here/edit.sh" etc/redis.conf "s/^requirepass \(.*\)/user default on >\1 >$old ~* \&* +@all/"
service restart redis
