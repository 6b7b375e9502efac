# Two gateways and two workers, on PostgreSQL and Temporal. See docs/scaling.md.
# From the repository's root:
#   export COMPOSE_FILE=docs/examples/compose.fleet.yaml
#   export POSTGRES_PASSWORD=...            # letters and digits, and the same every time
#   docker compose run --rm gateway init
#   docker compose up --detach
name: threadwork-fleet

x-threadwork: &threadwork
  build:
    context: ../..
    args:
      EXTRAS: "[temporal]"
  restart: unless-stopped
  # The bot gives a call that must not be cut short 20 seconds to end.
  stop_grace_period: 30s
  environment:
    THREADWORK_STORAGE__URL: postgresql://threadwork:${POSTGRES_PASSWORD:?}@postgres/threadwork
    THREADWORK_TEMPORAL__ADDRESS: temporal:7233
  volumes:
    - config:/config
    - data:/data
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  gateway:
    <<: *threadwork
    command: [run, --role, gateway]
    deploy: { replicas: 2 }
    # Point your proxy at both ports, and have it use the one whose /healthz answers 200.
    ports:
      - 127.0.0.1:8477-8478:8477
    # A standby answers 503, and is as it should be.
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          import http.client
          connection = http.client.HTTPConnection("127.0.0.1", 8477)
          connection.request("GET", "/healthz")
          answer = connection.getresponse()
          exit(answer.status != 200 and b"standing by" not in answer.read())

  worker:
    <<: *threadwork
    command: [run, --role, worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadwork
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, threadwork]
      interval: 5s

  # The development server: one process, no sign-in, and its state in memory. That state is only which tasks
  # are awake, and the gateway finds them again in PostgreSQL within a minute. For a real cluster or
  # Temporal Cloud, remove this service and change the address above.
  temporal:
    image: temporalio/temporal
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    restart: unless-stopped
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 5s

volumes:
  config:
  data:
  postgres:
