#!/bin/sh
set -eu
shopctl migrate 1
