#!/bin/sh
# The mailer's settings had not followed a change to Redis. The mail service's had.
set -eu
cp etc/mail.env etc/mailer.env
service restart mailer
