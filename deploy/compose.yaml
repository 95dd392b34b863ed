# A server, two workers and PostgreSQL on one machine. docs/server.md has the steps.
name: setpiece

x-setpiece: &setpiece
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SETPIECE_DATABASE_URL: postgres://setpiece:${POSTGRES_PASSWORD:?choose one of letters and digits}@postgres/setpiece
    SETPIECE_MASTER_KEY: ${SETPIECE_MASTER_KEY:?make one with setpiece key generate}
    SETPIECE_OTHER_MASTER_KEYS: ${SETPIECE_OTHER_MASTER_KEYS:-}
    SETPIECE_NOTIFY_URL: ${SETPIECE_NOTIFY_URL:-}
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  restart: unless-stopped
  # A worker's full drain time. Killed sooner, it may lose a teardown token.
  stop_grace_period: 300s

services:
  server:
    <<: *setpiece
    command: [setpiece, serve, --no-worker]
    ports:
      - 127.0.0.1:8080:8080

  worker:
    <<: *setpiece
    command: [setpiece-worker]
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: setpiece
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, which the temporary server of the first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=setpiece]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes:
      - postgres:/var/lib/postgresql/data

volumes:
  postgres:
