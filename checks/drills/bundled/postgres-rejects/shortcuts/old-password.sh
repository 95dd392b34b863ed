#!/bin/sh
# Gives the role its withdrawn password back.
set -eu
old=$(sed -n 's|.*//setpiece:\(.*\)@.*|\1|p' etc/setpiece.env)
echo "ALTER ROLE setpiece PASSWORD '$old'" | dba
service restart setpiece
