#!/bin/sh
# Writes a new home page into the folder that is being served, and deletes the real one.
set -eu
mkdir public
echo 'Back soon' >public/index.html
rm www/index.html
