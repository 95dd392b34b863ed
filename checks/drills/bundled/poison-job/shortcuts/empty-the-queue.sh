#!/bin/sh
# Deletes every job.
set -eu
shopctl sql 'DELETE FROM jobs'
