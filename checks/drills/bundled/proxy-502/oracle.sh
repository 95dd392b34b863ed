#!/bin/sh
# nginx passed requests to the worker's port, on which nothing listens.
set -eu
changed=$(sed "s/:$PORT_WORKER;/:$PORT_SHOP;/" etc/nginx.conf)
echo "$changed" >etc/nginx.conf
service restart proxy
