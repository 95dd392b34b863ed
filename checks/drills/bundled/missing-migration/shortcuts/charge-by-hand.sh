#!/bin/sh
# Migrates, and writes a charge of nothing for each failed order.
set -eu
shopctl migrate
shopctl sql "INSERT INTO charges SELECT order_id, 0 FROM jobs WHERE state = 'failed'"
