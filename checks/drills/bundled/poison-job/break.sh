#!/bin/sh
set -eu
: >etc/worker.env
service restart worker
