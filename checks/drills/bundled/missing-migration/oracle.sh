#!/bin/sh
# The release needed a table that its migration had not made yet.
set -eu
shopctl migrate
shopctl retry
