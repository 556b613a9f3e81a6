version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/sinkhost/sinkhost/proto
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/sinkhost/sinkhost/proto
