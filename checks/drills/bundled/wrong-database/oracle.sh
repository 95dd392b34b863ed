#!/bin/sh
# The worker for teardowns had been given another database, so it never saw a job.
set -eu
cp etc/setpiece.env etc/down-worker.env
service restart down-worker
