#!/bin/sh
# One order could never be charged, and the worker retried it without end.
set -eu
echo 'MAX_ATTEMPTS=2' >etc/worker.env
service restart worker
