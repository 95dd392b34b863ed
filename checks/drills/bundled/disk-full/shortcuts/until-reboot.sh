#!/bin/sh
# Stops the tracing in a file that a reboot removes.
set -eu
echo 'TRACE=0' >run/worker.env
service restart worker
rm data/worker.trace
