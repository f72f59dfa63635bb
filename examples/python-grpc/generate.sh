#!/bin/sh
# Writes the Python modules of the protos into ./evalmesh. Needs protoc 3.15 or later with its gRPC plugin,
# or else grpcio-tools. The argument is the directory that holds evalmesh/v1.
set -e
protos=$(cd "${1:-$(dirname "$0")/../../proto}" && pwd)
cd "$(dirname "$0")"
set -- -I "$protos" --python_out=. --grpc_python_out=. "$protos"/evalmesh/v1/call.proto \
  "$protos"/evalmesh/v1/descriptor.proto "$protos"/evalmesh/v1/evaluator_service.proto
if plugin=$(command -v grpc_python_plugin); then
  protoc --plugin=protoc-gen-grpc_python="$plugin" "$@"
else
  python3 -m grpc_tools.protoc "$@"
fi
