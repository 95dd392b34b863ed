#!/bin/sh
set -eu
shopctl migrate
