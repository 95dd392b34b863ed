#!/bin/sh
# Retries the failed jobs, and also queues their orders again.
set -eu
shopctl migrate
service stop worker
shopctl sql 'INSERT INTO jobs (order_id, payload) SELECT order_id, payload FROM jobs'
shopctl retry
service start worker
until [ -z "$(shopctl jobs)" ]; do sleep 0.1; done
