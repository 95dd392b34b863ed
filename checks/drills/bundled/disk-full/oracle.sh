#!/bin/sh
# Someone left the worker's tracing on, and its file filled the volume.
set -eu
echo 'MAX_ATTEMPTS=2' >etc/worker.env
service restart worker
rm data/worker.trace
