# Three NATS nodes, two orchestrators and two example services. See docs/deployment.md.
name: evalmesh

x-hardened: &hardened
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-nats: &nats
  <<: *hardened
  image: nats:2.15-alpine
  command: [nats-server, --config, /etc/nats/nats-tls.conf]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 2s
    retries: 30

x-nats-files:
  - &nats-conf ./nats.conf:/etc/nats/nats.conf:ro
  - &nats-tls-conf ./nats-tls.conf:/etc/nats/nats-tls.conf:ro
  - &nats-certificate ./tls/nats:/tls:ro

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_MONITOR: 127.0.0.1:8222
  NATS_STORE_DIR: '"/data"'
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-0.nats:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-1.nats:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2.nats:6222"]
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?run ./make-passwords.sh}
  NATS_SYSTEM_PASSWORD: ${NATS_SYSTEM_PASSWORD:?run ./make-passwords.sh}
  NATS_ADMIN_PASSWORD: ${NATS_ADMIN_PASSWORD:?run ./make-passwords.sh}
  NATS_ORCHESTRATOR_PASSWORD: ${NATS_ORCHESTRATOR_PASSWORD:?run ./make-passwords.sh}
  NATS_AUDITOR_PASSWORD: ${NATS_AUDITOR_PASSWORD:?run ./make-passwords.sh}

x-evalmesh: &evalmesh
  <<: *hardened
  image: evalmesh
  pull_policy: never

x-orchestrator: &orchestrator
  <<: *evalmesh
  command: [serve, --config, /etc/evalmesh/evalmesh.yaml, --no-first-key]
  environment:
    NATS_ORCHESTRATOR_PASSWORD: ${NATS_ORCHESTRATOR_PASSWORD}
    # For the example services, and the health check.
    NODE_EXTRA_CA_CERTS: /tls/ca.pem
  # Uploads and a run's samples pass through files in /tmp, which can be too large for memory.
  volumes:
    ["./evalmesh.yaml:/etc/evalmesh/evalmesh.yaml:ro", "./tls/orchestrator:/tls:ro", "keys:/keys", /tmp]
  networks: [broker, services]
  depends_on:
    nats-0: { condition: service_healthy }
    nats-1: { condition: service_healthy }
    nats-2: { condition: service_healthy }
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, node, -e, "fetch('https://127.0.0.1:8080/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
    interval: 5s
    retries: 12

x-example: &example
  <<: *evalmesh
  entrypoint: [node]
  environment: { LISTEN_HOST: 0.0.0.0, PORT: "8081", TLS_DIR: /tls }
  volumes: ["./tls/example:/tls:ro"]
  networks: [services]

services:
  nats-0:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-0 }
    volumes: [*nats-conf, *nats-tls-conf, *nats-certificate, "nats-0:/data"]
    networks: { broker: { aliases: [nats-0.nats] } }
  nats-1:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-1 }
    volumes: [*nats-conf, *nats-tls-conf, *nats-certificate, "nats-1:/data"]
    networks: { broker: { aliases: [nats-1.nats] } }
  nats-2:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats-2 }
    volumes: [*nats-conf, *nats-tls-conf, *nats-certificate, "nats-2:/data"]
    networks: { broker: { aliases: [nats-2.nats] } }

  orchestrator-0:
    <<: *orchestrator
    ports: ["127.0.0.1:8080:8080"]
  orchestrator-1:
    <<: *orchestrator
    ports: ["127.0.0.1:8090:8080"]

  example-executor:
    <<: *example
    command: [example/executor.mjs]
  example-evaluator:
    <<: *example
    command: [example/evaluator.mjs]

networks:
  broker: { internal: true }
  services: {}

volumes:
  keys: {}
  nats-0: {}
  nats-1: {}
  nats-2: {}
