# Put POSTGRES_PASSWORD, and any setting from docs/operations.md, in a file named .env.
name: assay

x-assay: &assay
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    DATABASE_URL: postgresql://assay@postgres/assay
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://valkey
  volumes:
    # The generated keys, which every process must share.
    - home:/var/lib/assay
  depends_on:
    migrate: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}

services:
  migrate:
    <<: *assay
    command: [migrate, --no-input]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *assay
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 30s

  worker:
    <<: *assay
    command: [worker]

  beat:
    <<: *assay
    command: [beat]

  postgres:
    image: postgres:18
    command: >-
      postgres -c jit=off -c random_page_cost=1.1 -c max_wal_size=2GB -c shared_buffers=256MB -c work_mem=32MB
      -c max_connections=200
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: assay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image first starts a server that listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, assay]
      interval: 2s
      retries: 60

  valkey:
    image: valkey/valkey:9
    # Valkey only wakes workers, so it keeps nothing.
    command: [valkey-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 30

volumes:
  home:
  postgres:
