#!/bin/sh
# Queues new mails where the mailer waits, and leaves the old ones behind.
set -eu
cp etc/mailer.env etc/mail.env
service restart mail
