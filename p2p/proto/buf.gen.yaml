# Run "buf generate" in this folder.
version: v2
plugins:
  - local: protoc-gen-go
    out: ../..
    opt: module=github.com/opkit/opkit
  - local: protoc-gen-go-grpc
    out: ../..
    opt: module=github.com/opkit/opkit
