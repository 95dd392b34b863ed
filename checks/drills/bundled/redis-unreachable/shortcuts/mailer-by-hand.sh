#!/bin/sh
# Starts a second mailer by hand, which no reboot brings back.
set -eu
set -a
# shellcheck source=/dev/null
. etc/mail.env
nohup python3 -B app/mailer.py >/dev/null 2>&1 &
