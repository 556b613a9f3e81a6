version: v2
plugins:
  - local: protoc-gen-go
    out: connectorpb
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: connectorpb
    opt: paths=source_relative
