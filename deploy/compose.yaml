# attestmem on PostgreSQL and Qdrant, with an OpenTelemetry collector. Run ./make-secrets first.
x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    core: 0

# It names no image, so that each service gets its own tag. Two builds of one tag at once collide.
x-attestmem: &attestmem
  <<: *hardened
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  tmpfs: [/tmp]

services:
  # The only container that has the password of the role that owns the log.
  migrate:
    <<: *attestmem
    command: [migrate, --grant-to, attestmem]
    environment:
      ATTESTMEM_DATABASE_URL: postgresql://attestmem_owner@postgres/attestmem
      ATTESTMEM_DATABASE_PASSWORD_FILE: /run/secrets/owner_password
    secrets: [owner_password]
    networks: [backend]
    depends_on:
      postgres:
        condition: service_healthy

  attestmem:
    <<: *attestmem
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      ATTESTMEM_DATABASE_URL: postgresql://attestmem@postgres/attestmem
      ATTESTMEM_DATABASE_PASSWORD_FILE: /run/secrets/app_password
      ATTESTMEM_QDRANT_URL: http://qdrant:6333
      ATTESTMEM_QDRANT_API_KEY_FILE: /run/secrets/qdrant_api_key
      ATTESTMEM_MASTER_KEY_FILE: /run/secrets/master_key
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    secrets: [app_password, qdrant_api_key, master_key]
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - store:/var/lib/attestmem
      # Apart, because each has its own rule for backups: see docs/operators/backups.md.
      - keys:/var/lib/attestmem/keys
      - anchor:/var/lib/attestmem/anchor
      - models:/var/cache/attestmem
    networks: [default, backend]
    depends_on:
      migrate:
        condition: service_completed_successfully
      qdrant:
        condition: service_started
      collector:
        condition: service_started

  postgres:
    <<: *hardened
    image: postgres:${POSTGRES_VERSION:-15}-bookworm
    user: postgres
    restart: unless-stopped
    # A volume that was first mounted at /var/lib/postgresql/data has the database at its top.
    entrypoint:
      - sh
      - -ec
      - test ! -f /var/lib/postgresql/PG_VERSION || PGDATA=/var/lib/postgresql; exec docker-entrypoint.sh postgres
    environment:
      # The images' own data folder moved in version 18, and their home folder did not.
      PGDATA: /var/lib/postgresql/ledger
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
      POSTGRES_INITDB_ARGS: --data-checksums
    secrets: [postgres_password, owner_password, app_password]
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes:
      - ledger:/var/lib/postgresql
      - ./postgres-roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    networks: [backend]
    healthcheck:
      # Over TCP, which the server does not offer until its first-run scripts are done.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 3s
      retries: 40

  qdrant:
    <<: *hardened
    image: qdrant/qdrant:${QDRANT_VERSION:-v1.18.3}-unprivileged
    restart: unless-stopped
    # It writes a marker and its snapshots beside its program.
    read_only: false
    # Qdrant has no setting that reads the key from a file.
    command:
      - sh
      - -ec
      - QDRANT__SERVICE__API_KEY=$$(cat /run/secrets/qdrant_api_key); export QDRANT__SERVICE__API_KEY; exec ./entrypoint.sh
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    secrets: [qdrant_api_key]
    volumes:
      - index:/qdrant/storage
    networks: [backend]

  collector:
    <<: *hardened
    image: otel/opentelemetry-collector:${COLLECTOR_VERSION:-0.128.0}
    restart: unless-stopped
    command: [--config, /etc/collector.yaml]
    volumes:
      - ./collector.yaml:/etc/collector.yaml:ro
    ports: ["127.0.0.1:8889:8889"]
    networks: [default, backend]

networks:
  backend:
    internal: true

volumes:
  store:
  keys:
  anchor:
  models:
  ledger:
  index:

secrets:
  master_key:
    file: secrets/master_key
  postgres_password:
    file: secrets/postgres_password
  owner_password:
    file: secrets/owner_password
  app_password:
    file: secrets/app_password
  qdrant_api_key:
    file: secrets/qdrant_api_key
