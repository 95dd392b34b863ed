#!/bin/sh
# Makes the role a superuser, to whom no limit applies.
set -eu
dba --command 'ALTER ROLE setpiece SUPERUSER'
service restart setpiece
