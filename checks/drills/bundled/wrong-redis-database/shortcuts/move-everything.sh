#!/bin/sh
# Moves the whole queue in among the sessions.
set -eu
cp etc/mailer.env etc/mail.env
service restart mail
queue MOVE mails 1
