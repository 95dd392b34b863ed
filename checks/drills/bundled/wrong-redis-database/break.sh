#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/edit.sh" etc/mailer.env 's|/0$|/1|'
service restart mailer
