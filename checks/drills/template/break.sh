#!/bin/sh
set -eu
echo 'SITE=public' >etc/web.env
service restart web
