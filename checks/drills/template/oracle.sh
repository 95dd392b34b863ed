#!/bin/sh
set -eu
echo 'SITE=www' >etc/web.env
service restart web
