version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The health protocol's names are gRPC's, and predate these rules.
  ignore: [proto/grpc]
breaking:
  use: [WIRE_JSON]
