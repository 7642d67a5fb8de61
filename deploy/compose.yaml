# sh deploy/make-secrets.sh && docker compose -f deploy/compose.yaml up --build -d
# Only the API is published, and only on this machine.

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    options: {max-size: 20m, max-file: "3"}

x-settings: &settings
  EAGLE_RAG_DATABASE__URL: postgresql://eagle:${POSTGRES_PASSWORD:?run deploy/make-secrets.sh}@postgres/eagle
  EAGLE_RAG_CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets.sh}@redis:6379/0
  EAGLE_RAG_INDEX__URL: http://milvus:19530
  EAGLE_RAG_INDEX__TOKEN: root:${MILVUS_PASSWORD:?run deploy/make-secrets.sh}
  EAGLE_RAG_STORAGE__URL: s3://eagle-rag
  EAGLE_RAG_STORAGE__ENDPOINT: http://s3:7070
  EAGLE_RAG_STORAGE__ACCESS_KEY_ID: eagle
  EAGLE_RAG_STORAGE__SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run deploy/make-secrets.sh}
  # Docker's default profile forbids Chromium's own sandbox; the container is its sandbox here.
  EAGLE_RAG_URLS__CHROMIUM_SANDBOX: "false"

x-eagle: &eagle
  <<: *service
  image: eagle-rag:0.1.0
  pull_policy: never  # it is built here, by `migrate`
  environment: *settings
  env_file: [settings.env]
  depends_on:
    migrate: {condition: service_completed_successfully}

x-worker: &worker
  <<: *eagle
  healthcheck:
    test: [CMD, eagle-rag, worker, --check]
    interval: 60s
    timeout: 30s
    start_period: 60s

x-check: &check
  interval: 10s
  timeout: 5s
  retries: 12

services:
  migrate:
    <<: *eagle
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [migrate, --wait, "120"]
    restart: "no"
    mem_limit: 1g
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      milvus: {condition: service_healthy}
      s3: {condition: service_healthy}

  api:
    <<: *eagle
    environment:
      <<: *settings
      EAGLE_RAG_SERVER__ADMIN_KEY: ${ADMIN_KEY:?run deploy/make-secrets.sh}
    ports: ["127.0.0.1:8000:8000"]
    mem_limit: 2g
    healthcheck:
      <<: *check
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.urlopen("http://127.0.0.1:8000/health/live")

  worker-router:
    <<: *worker
    command: [worker, -Q, router_queue]
    mem_limit: 4g

  worker-knowhere:
    <<: *worker
    command: [worker, -Q, knowhere_queue]
    mem_limit: 6g

  worker-pixelrag:
    <<: *worker
    command: [worker, -Q, pixelrag_queue]
    mem_limit: 4g

  postgres:
    <<: *service
    image: postgres:17.6-bookworm
    user: postgres
    command: [postgres, -c, shared_buffers=512MB, -c, max_connections=200]
    environment:
      POSTGRES_USER: eagle
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    mem_limit: 2g
    shm_size: 256m
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, eagle]

  # It saves nothing: the jobs are in PostgreSQL.
  redis:
    <<: *service
    image: redis:7.2.10-bookworm
    user: redis
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    mem_limit: 256m
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  # One container, with its own etcd and disk. The index can be rebuilt from PostgreSQL.
  milvus:
    <<: *service
    image: milvusdb/milvus:v2.6.4
    user: "10002:0"
    command: [milvus, run, standalone]
    environment:
      DEPLOY_MODE: STANDALONE
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /milvus/configs/etcd.yaml
      COMMON_STORAGETYPE: local
      COMMON_SECURITY_AUTHORIZATIONENABLED: "true"
      COMMON_SECURITY_DEFAULTROOTPASSWORD: ${MILVUS_PASSWORD}
    volumes: ["milvus:/var/lib/milvus", "./etcd.yaml:/milvus/configs/etcd.yaml:ro"]
    mem_limit: 8g
    healthcheck:
      <<: *check
      test: [CMD, curl, -f, "http://127.0.0.1:9091/healthz"]
      start_period: 90s
    depends_on:
      volumes: {condition: service_completed_successfully}

  # Versity's gateway serves a folder as S3: each subfolder is a bucket.
  s3:
    <<: *service
    image: versity/versitygw:v1.0.18
    user: "10003:10003"
    command: [--port, ":7070", --health, /health, --quiet, posix, /data]
    environment:
      ROOT_ACCESS_KEY: eagle
      ROOT_SECRET_KEY: ${S3_SECRET_KEY}
    volumes: ["s3:/data"]
    mem_limit: 1g
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7070/health"]
    depends_on:
      volumes: {condition: service_completed_successfully}

  # New volumes belong to root. This makes the bucket, hands them over, and exits.
  volumes:
    image: busybox:1.37.0
    command:
      - sh
      - -c
      - mkdir -p /s3/eagle-rag && chown 10003:10003 /s3 /s3/eagle-rag && chown 10002:0 /milvus
    volumes: ["milvus:/milvus", "s3:/s3"]
    network_mode: none
    mem_limit: 32m

volumes:
  postgres:
  milvus:
  s3:
