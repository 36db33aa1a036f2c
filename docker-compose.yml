# `docker compose up --build` starts 18 nodes with one Iris flower each, Prometheus and Grafana.
# docs/deploy.md lists the settings.

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-gossiplearn: &gossiplearn
  <<: *confined
  image: gossiplearn:local
  pull_policy: never
  init: true  # So that a stop is prompt even while Python is starting.
  read_only: true
  tmpfs: [/tmp]
  entrypoint: [python, /opt/gossiplearn/compose.py]
  volumes: ["cluster:/var/lib/gossiplearn"]
  # Every service has every setting, so that a change to one replaces all the containers.
  environment:
    DATA: ${GOSSIPLEARN_DATA:-}
    TEST: ${GOSSIPLEARN_TEST:-}
    INIT_OPTIONS: ${GOSSIPLEARN_INIT_OPTIONS:-}
    NODE_OPTIONS: ${GOSSIPLEARN_NODE_OPTIONS:-}
    REPLICAS: ${GOSSIPLEARN_REPLICAS:-18}
    NODES: ${GOSSIPLEARN_NODES:-1}
    GOSSIPLEARN_PERIOD: ${GOSSIPLEARN_PERIOD:-1}
    GOSSIPLEARN_JOIN: node

x-after-init: &after-init
  init:
    condition: service_completed_successfully

services:
  # Makes the key and the API token, deals the rows out, and ends.
  init:
    <<: *gossiplearn
    build: .
    command: [init]
    restart: "no"
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - cluster:/var/lib/gossiplearn
      # A target keeps its file's name, which tells the format. Naming the default propagation
      # makes a mistyped path an error, not a new folder; Compose v1 lacks create_host_path.
      - type: bind
        source: ${GOSSIPLEARN_DATA:-/dev/null}
        target: /input/data/${GOSSIPLEARN_DATA:-none}
        read_only: true
        bind: {propagation: rprivate}
      - type: bind
        source: ${GOSSIPLEARN_TEST:-/dev/null}
        target: /input/test/${GOSSIPLEARN_TEST:-none}
        read_only: true
        bind: {propagation: rprivate}

  node:
    <<: *gossiplearn
    command: [node]
    depends_on: *after-init
    deploy:
      replicas: ${GOSSIPLEARN_REPLICAS:-18}

  # A member that is dealt no rows. It has the port, so it answers whichever replicas are gone.
  api:
    <<: *gossiplearn
    command: [api]
    depends_on: *after-init
    ports: ["127.0.0.1:8000:8000"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/healthy"]
      interval: 30s

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    environment:
      # Anyone on this machine may look, and there is no account with a well-known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/gossiplearn.json
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 30s
      start_period: 60s

volumes:
  cluster:
  prometheus:
