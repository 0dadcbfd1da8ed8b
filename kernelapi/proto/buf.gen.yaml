# Run "buf generate" in this folder. The M options say where the Go code goes, since the released go_package must not change.
version: v2
plugins:
  - local: protoc-gen-go
    out: ../..
    opt:
      - module=github.com/opkit/opkit
      - Mopkit/v1/backend.proto=github.com/opkit/opkit/internal/proto/wire/pb
  - local: protoc-gen-go-grpc
    out: ../..
    opt:
      - module=github.com/opkit/opkit
      - Mopkit/v1/backend.proto=github.com/opkit/opkit/internal/proto/wire/pb
