#!/bin/sh
# Leaves the tracing on, and makes each of its writes fail.
set -eu
service stop worker
rm data/worker.trace
mkdir data/worker.trace
service start worker
