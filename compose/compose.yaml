# Paidonce on one host. docs/operate.md has the steps.
name: paidonce

x-program: &program
  image: paidonce
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *program
  restart: unless-stopped
  # Longer than a call under way may take to finish and be recorded.
  stop_grace_period: 40s
  env_file: paidonce.env
  configs:
    - source: paidonce
      target: /etc/paidonce/paidonce.toml
  healthcheck:
    test: [CMD, paidonce, probe]
    interval: 10s
    timeout: 5s
    start_period: 1m
  # Not on RabbitMQ: callbacks are taken without it, and consumers connect when it comes.
  depends_on:
    grants: { condition: service_completed_successfully }

x-environment: &environment
  AMQP_URL: amqp://paidonce:${RABBITMQ_PASSWORD:?see docs/operate.md}@rabbitmq/%2f
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${TRACES_ENDPOINT:-}

services:
  ingest:
    <<: *role
    command: [serve, ingest]
    environment:
      <<: *environment
      DATABASE_URL: postgres://paidonce_ingest:${INGEST_PASSWORD:?see docs/operate.md}@postgres/paidonce
      OTEL_SERVICE_NAME: paidonce-ingest
    # The only public port. Put your TLS proxy in front of it.
    ports: ["8080:8080"]

  worker:
    <<: *role
    command: [serve, worker]
    environment:
      <<: *environment
      DATABASE_URL: postgres://paidonce_worker:${WORKER_PASSWORD:?see docs/operate.md}@postgres/paidonce
      OTEL_SERVICE_NAME: paidonce-worker

  fulfilment:
    <<: *role
    command: [serve, fulfilment]
    environment:
      <<: *environment
      DATABASE_URL: postgres://paidonce_fulfilment:${FULFILMENT_PASSWORD:?see docs/operate.md}@postgres/paidonce
      OTEL_SERVICE_NAME: paidonce-fulfilment

  admin:
    <<: *role
    command: [serve, admin]
    environment:
      <<: *environment
      DATABASE_URL: postgres://paidonce_admin:${ADMIN_PASSWORD:?see docs/operate.md}@postgres/paidonce
      OTEL_SERVICE_NAME: paidonce-admin
    ports: ["127.0.0.1:8081:8081"]
    # A settlement report is kept here while it is read.
    tmpfs: ["/tmp:size=1g,mode=1777"]

  migrate:
    <<: *program
    pull_policy: build
    build:
      context: ..
      dockerfile: compose/Dockerfile
    command: [migrate]
    environment:
      DATABASE_URL: &owner postgres://paidonce:${OWNER_PASSWORD:?see docs/operate.md}@postgres/paidonce
    depends_on:
      postgres: { condition: service_healthy }

  grants:
    image: &postgres postgres:18
    command: [sh, -c, 'psql "$$DATABASE_URL" --set ON_ERROR_STOP=1 --file /sql/roles.sql --file /sql/logins.sql']
    environment:
      DATABASE_URL: *owner
      INGEST_PASSWORD:
      WORKER_PASSWORD:
      FULFILMENT_PASSWORD:
      ADMIN_PASSWORD:
    volumes: ["./postgres:/sql:ro"]
    depends_on:
      migrate: { condition: service_completed_successfully }

  postgres:
    image: *postgres
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    shm_size: 256m
    environment:
      POSTGRES_USER: paidonce
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:?see docs/operate.md}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # By TCP, because the server that runs during the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, paidonce]
      interval: 5s
      start_period: 1m

  rabbitmq:
    image: rabbitmq:4.3
    restart: unless-stopped
    # The node's data is filed under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: paidonce
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see docs/operate.md}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # Not as root, which could create the node's cookie with the wrong owner.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_connectivity]
      interval: 30s
      start_period: 1m

  # Jaeger's build of the OpenTelemetry Collector, which keeps traces in memory and shows them.
  collector:
    image: jaegertracing/jaeger:latest
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3
    profiles: [monitoring]
    restart: unless-stopped
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:latest
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/operate.md}
    volumes:
      - ./monitoring/grafana-sources.yaml:/etc/grafana/provisioning/datasources/paidonce.yaml:ro
      - ./monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/paidonce.yaml:ro
      - ./monitoring/dashboard.json:/etc/grafana/dashboards/paidonce.json:ro
    ports: ["127.0.0.1:3000:3000"]

configs:
  paidonce:
    file: paidonce.toml

volumes:
  postgres:
  rabbitmq:
  prometheus:
