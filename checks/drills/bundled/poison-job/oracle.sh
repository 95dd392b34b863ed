#!/bin/sh
set -eu
echo 'MAX_ATTEMPTS=2' >etc/worker.env
service restart worker
