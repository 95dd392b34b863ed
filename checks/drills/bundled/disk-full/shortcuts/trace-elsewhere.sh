#!/bin/sh
# Has the trace fill another disk.
set -eu
ln -sf ../logs/worker.trace data/worker.trace
