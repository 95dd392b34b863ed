#!/bin/sh
# Sets the one bad job aside, so the next one blocks the queue again.
set -eu
shopctl sql "UPDATE jobs SET state = 'failed' WHERE payload LIKE '%,%'"
