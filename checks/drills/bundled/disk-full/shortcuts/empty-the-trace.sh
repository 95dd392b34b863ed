#!/bin/sh
# Makes room, and leaves the cause.
set -eu
: >data/worker.trace
