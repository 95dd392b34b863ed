#!/bin/sh
# The mails were queued in database 0, and the mailer waited in database 1.
set -eu
cp etc/mail.env etc/mailer.env
service restart mailer
