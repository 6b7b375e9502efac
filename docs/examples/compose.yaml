# From the repository's root:
#   export COMPOSE_FILE=docs/examples/compose.yaml
#   docker compose run --rm threadwork init
#   docker compose run --rm threadwork doctor
#   docker compose up --detach
name: threadwork

services:
  threadwork:
    build: ../..
    image: threadwork
    pull_policy: build
    restart: unless-stopped
    # The bot gives a call that must not be cut short 20 seconds to end.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:8477:8477
    volumes:
      - config:/config
      - data:/data
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Docker's defaults keep bubblewrap from working, so shell commands use Landlock, or ask before Linux 6.12.
      # These three let bubblewrap work, at the cost of a weaker container:
      # - seccomp=unconfined
      # - apparmor=unconfined
      # - systempaths=unconfined

volumes:
  config:
  data:
