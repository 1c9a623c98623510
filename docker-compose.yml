# RISKHULL_API_KEYS=... docker compose up --build [--scale worker=N]

x-riskhull: &riskhull
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  volumes: ["blobs:/data"]
  depends_on:
    redis:
      condition: service_healthy

x-settings: &settings
  REDIS_URL: redis://redis:6379/0
  HF_HOME: /data/huggingface
  # Each of these is passed on if it is set.
  AWS_ACCESS_KEY_ID:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:
  AWS_REGION:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  HF_ENDPOINT:
  RISKHULL_BLOB_URL:
  RISKHULL_DISK_RESERVE_MB:
  RISKHULL_JOB_MEMORY_MB:
  RISKHULL_JOB_THREADS:
  RISKHULL_JOB_TIMEOUT_S:
  RISKHULL_MAX_ATTEMPTS:
  RISKHULL_MAX_JSON_MB:
  RISKHULL_MAX_REPLY_MB:
  RISKHULL_MAX_UNFINISHED_JOBS:
  RISKHULL_MAX_UPLOAD_MB:
  RISKHULL_MODEL_CACHE_MB:
  RISKHULL_RATE_LIMIT:
  RISKHULL_REQUEST_MEMORY_MB:
  RISKHULL_REQUEST_TIMEOUT_S:
  RISKHULL_RETENTION_DAYS:
  RISKHULL_ROOT_PATH:
  RISKHULL_S3_READ_PREFIXES:
  RISKHULL_S3_WRITE_PREFIXES:
  RISKHULL_SHUTDOWN_GRACE_S:
  RISKHULL_STORAGE_LIMIT_MB:
  RISKHULL_TEXT_EMBEDDINGS:
  RISKHULL_WEBHOOK_HOSTS:
  RISKHULL_WEBHOOK_SECRET:
  RISKHULL_WORKER_TIMEOUT_S:
  RISKHULL_WORKERS:

services:
  api:
    <<: *riskhull
    command: ["api", "--host", "0.0.0.0"]
    ports: ["${RISKHULL_PORT:-8000}:8000"]
    environment:
      <<: *settings
      RISKHULL_API_KEYS: ${RISKHULL_API_KEYS:?set it to a key from `riskhull keygen`}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 3m

  worker:
    <<: *riskhull
    command: ["worker"]
    environment: *settings
    healthcheck:
      test: ["CMD-SHELL", "grep -qsx riskhull-worker /proc/[0-9]*/comm"]
      interval: 10s
      start_period: 3m

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    user: redis
    command:
      [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  blobs:
  redis:
