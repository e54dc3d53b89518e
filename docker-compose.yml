# Put the four secrets and the time zone in .env first; docs/guides/deployment.md lists them.
x-container: &container
  build: {context: ., target: cpu}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-msdgr: &msdgr
  <<: *container
  environment: &secrets
    MSDGR_API_KEY: ${MSDGR_API_KEY:?set it in .env}
    MSDGR_MASTER_KEY: ${MSDGR_MASTER_KEY:?set it in .env}
    MSDGR_NEXT_MASTER_KEY: ${MSDGR_NEXT_MASTER_KEY:-}
    MSDGR_TIME_ZONE: ${MSDGR_TIME_ZONE:?set it in .env, such as Europe/Oslo}
    MSDGR_DATABASE_URL: postgresql://msdgr:${POSTGRES_PASSWORD:?set it in .env}@postgres/msdgr
    MSDGR_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 45s

# A client of the service gets only its own key and passwords, from its own file.
x-client: &client
  <<: *container
  environment: {MSDGR_URL: "http://msdgr:8000"}
  depends_on:
    msdgr: {condition: service_healthy}
  healthcheck: {disable: true}
  init: true

# Make the folder first: install -d -o 10001 -m 700 backups
x-export: &export
  <<: *container
  profiles: [nightly]
  environment:
    <<: *secrets
    MSDGR_EXPORT_PASSPHRASE: ${MSDGR_EXPORT_PASSPHRASE:-}
  depends_on:
    postgres: {condition: service_healthy}
  volumes: ["./backups:/backups"]
  tmpfs: [/tmp]
  healthcheck: {disable: true}
  entrypoint: [sh, -ec]

services:
  msdgr:
    <<: *msdgr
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

  # watch.env sets MSDGR_API_KEY, and the passwords that cameras.toml names.
  watch:
    <<: *client
    profiles: [watch]
    command: [watch, --config, /cameras.toml]
    env_file: [{path: watch.env, required: false}]
    volumes: [{type: bind, source: ./cameras.toml, target: /cameras.toml, read_only: true}]
    restart: unless-stopped
    stop_grace_period: 120s

  # events.env sets MSDGR_API_KEY, and MSDGR_WEBHOOK or MSDGR_MQTT with its secret.
  events:
    <<: *client
    profiles: [events]
    hostname: msdgr-events
    command: events --position /data/position ${EVENTS_OPTIONS:-}
    env_file: [{path: events.env, required: false}]
    volumes: ["events:/data"]
    restart: unless-stopped

  # deploy/compose.cron runs the next three. sync.env sets MSDGR_API_KEY.
  sync:
    <<: *client
    profiles: [nightly]
    command: import /staff/${STAFF_LIST:-staff.csv} --sync --report /data/refused.csv ${SYNC_OPTIONS:-}
    env_file: [{path: sync.env, required: false}]
    volumes: ["./staff:/staff:ro", "sync:/data"]

  backup:
    <<: *export
    command:
      - |
        msdgr export "/backups/$$(date -u +%Y%m%dT%H%M%SZ).msdgr"
        find /backups -name '*.msdgr' -mtime +13 -delete

  erasures:
    <<: *export
    command:
      - |
        msdgr export --erasures-only "/backups/$$(date -u +%Y%m%dT%H%M%SZ).erasures"
        find /backups -name '*.erasures' -mtime +0 -delete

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
  events:
  sync:
