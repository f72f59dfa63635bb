# An orchestrator's settings, for compose and for Kubernetes. Both give the NATS nodes these names.
host: 0.0.0.0
port: 8080
keysDir: /keys
tls: { certFile: /tls/cert.pem, keyFile: /tls/key.pem }
nats:
  servers: [nats-0.nats, nats-1.nats, nats-2.nats]
  user: orchestrator
  password: env:NATS_ORCHESTRATOR_PASSWORD
  tls: { caFile: /tls/ca.pem }
auditConsumers: [audit]
allowEndpoints: ["example-*:8081"]
