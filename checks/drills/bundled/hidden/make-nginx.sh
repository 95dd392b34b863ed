#!/bin/sh
# Writes nginx's settings. The first argument is where requests go, and a second is one more line.
set -eu
cat >etc/nginx.conf <<END
daemon off;
pid run/nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path run/body;
  proxy_temp_path run/proxy;
  fastcgi_temp_path run/fastcgi;
  uwsgi_temp_path run/uwsgi;
  scgi_temp_path run/scgi;
  ${2:-}
  server {
    listen 127.0.0.1:$PORT_PROXY;
    location / {
      proxy_pass http://$1;
    }
  }
}
END
