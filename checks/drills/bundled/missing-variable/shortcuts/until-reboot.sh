#!/bin/sh
# Puts the setting where a reboot removes it.
set -eu
echo SHOP_CURRENCY=EUR >run/shop.env
service restart shop
