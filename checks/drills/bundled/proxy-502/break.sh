#!/bin/sh
set -eu
changed=$(sed "s/:$PORT_SHOP;/:$PORT_WORKER;/" etc/nginx.conf)
echo "$changed" >etc/nginx.conf
service restart proxy
