# Set POSTGRES_PASSWORD and LOANLEAF_ADMIN_KEY in the environment or in .env, then: docker compose up --build

x-loanleaf: &loanleaf
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  LOANLEAF_DATABASE_URL: postgresql://loanleaf@postgres/loanleaf
  # Apart from the URL, so that it may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}

services:
  web:
    <<: *loanleaf
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *database
      LOANLEAF_ADMIN_KEY: ${LOANLEAF_ADMIN_KEY:?choose an admin key of at least 16 characters}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *loanleaf
    command: [worker]
    environment: *database
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    # Or scoring would wait whenever a batch needs a new WAL file.
    command: [postgres, -c, wal_init_zero=off]
    restart: unless-stopped
    environment:
      POSTGRES_USER: loanleaf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that the image runs for its set-up answers only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, loanleaf]
      interval: 2s
      retries: 30

volumes:
  postgres:
