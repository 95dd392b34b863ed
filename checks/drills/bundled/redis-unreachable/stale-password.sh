#!/bin/sh
set -eu
here=$(dirname "$0")
echo "old_password=$(cat etc/vault/redis)" >"$DRILL_VALUES"
old_settings=$(cat etc/mailer.env)
"$here/make-mail.sh"
echo "$old_settings" >etc/mailer.env
service restart redis mail
