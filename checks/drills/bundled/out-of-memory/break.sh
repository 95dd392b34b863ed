#!/bin/sh
set -eu
: >etc/catalog.env
service restart catalog || true
