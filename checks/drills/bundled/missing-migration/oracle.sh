#!/bin/sh
set -eu
shopctl migrate
shopctl retry
