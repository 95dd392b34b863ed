#!/bin/sh
set -eu
echo 'TRACE=1' >>etc/worker.env
service restart worker
until grep -q 'No space' logs/worker.log; do sleep 0.1; done
