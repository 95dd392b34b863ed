#!/bin/sh
# Writes NAME.pem for each case. They share key.pem.
set -eu
openssl genrsa -out key.pem 2048
host=subjectAltName=DNS:localhost

self_signed() { # NAME OPTION…
  name=$1
  shift
  openssl req -x509 -key key.pem -out "$name.pem" -days 2 -subj "/CN=localhost/O=$name" "$@"
}
self_signed good -addext "$host"
self_signed stranger -addext "$host"
self_signed other-host -addext subjectAltName=DNS:other.test
self_signed nameless
self_signed for-clients -addext "$host" -addext extendedKeyUsage=clientAuth
self_signed authority

cat >ca.conf <<END
[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
[names]
commonName = supplied
[as_authority]
basicConstraints = critical,CA:TRUE
$host
[as_server]
$host
END
touch index
echo 01 >serial
sign() { # NAME OPTION…
  name=$1
  shift
  openssl req -new -key key.pem -out request.csr -subj "/CN=$name"
  openssl ca -batch -notext -config ca.conf -keyfile key.pem -in request.csr -out "$name.pem" "$@"
}
sign expired -selfsign -extensions as_authority -startdate 20200101000000Z -enddate 20210101000000Z
sign early -selfsign -extensions as_authority -startdate 20980101000000Z -enddate 20990101000000Z
sign issued -cert authority.pem -extensions as_server -days 2
