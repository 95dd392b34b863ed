#!/bin/sh
# Changes a file with a sed expression, and fails if that changes nothing: edit.sh FILE EXPRESSION
set -eu
changed=$(sed "$2" "$1")
[ "$changed" != "$(cat "$1")" ]
printf '%s\n' "$changed" >"$1"
