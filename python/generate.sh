#!/bin/sh
# Regenerates opkit_backend/_pb from the protocol, with the tools in .ci/requirements.txt.
set -eu
cd "$(dirname "$0")"
# The prefix makes the stubs import each other from within the package.
python3 -m grpc_tools.protoc --proto_path=opkit_backend/_pb=../kernelapi/proto/opkit/v1 \
  --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet,only_sync:. \
  opkit_backend/_pb/backend.proto
