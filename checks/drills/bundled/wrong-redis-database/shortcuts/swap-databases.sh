#!/bin/sh
# Swaps the two databases, which logs every customer out.
set -eu
queue SWAPDB 0 1
