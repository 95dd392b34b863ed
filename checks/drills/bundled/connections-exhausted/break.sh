#!/bin/sh
set -eu
here=$(dirname "$0")
"$here/edit.sh" etc/reports.env 's/POOL_SIZE=.*/POOL_SIZE=50/'
service restart reports
until grep -q 'cannot open another' logs/reports.log; do sleep 0.1; done
