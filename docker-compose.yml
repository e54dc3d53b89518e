# Put the four secrets in .env first; docs/guides/deployment.md lists them.
x-msdgr: &msdgr
  environment:
    MSDGR_API_KEY: ${MSDGR_API_KEY:?set it in .env}
    MSDGR_MASTER_KEY: ${MSDGR_MASTER_KEY:?set it in .env}
    MSDGR_NEXT_MASTER_KEY: ${MSDGR_NEXT_MASTER_KEY:-}
    MSDGR_DATABASE_URL: postgresql://msdgr:${POSTGRES_PASSWORD:?set it in .env}@postgres/msdgr
    MSDGR_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 45s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  msdgr:
    <<: *msdgr
    build: {context: ., target: cpu}
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:50051:50051"]

  msdgr-gpu:
    <<: *msdgr
    profiles: [gpu]
    build: {context: ., target: cuda}
    ports: ["127.0.0.1:8001:8000", "127.0.0.1:50052:50051"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: msdgr
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, msdgr]
      interval: 3s
      retries: 20
    restart: unless-stopped

  # All that it holds can be rebuilt, and an index's vectors must not reach a disk.
  redis:
    image: redis:8
    command: [
      redis-server, --save, "", --appendonly, "no",
      --repl-diskless-sync, "yes", --repl-diskless-load, swapdb, --rdb-del-sync-files, "yes",
      --requirepass, "${REDIS_PASSWORD:?set it in .env}",
    ]
    restart: unless-stopped

volumes:
  postgres:
