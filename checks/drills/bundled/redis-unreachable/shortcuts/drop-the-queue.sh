#!/bin/sh
# Repairs the mailer, but starts it on an empty queue.
set -eu
here=$(dirname "$0")/..
queue DEL mails
"$here/oracle.sh"
