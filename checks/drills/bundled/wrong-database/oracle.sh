#!/bin/sh
set -eu
cp etc/setpiece.env etc/down-worker.env
service restart down-worker
