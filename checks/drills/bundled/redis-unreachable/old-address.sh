#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/edit.sh" etc/mailer.env "s|:$PORT_REDIS/|:$PORT_MAILER/|"
service restart mailer
