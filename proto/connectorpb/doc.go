// Package connectorpb holds the messages and the gRPC service of the sink protocol, generated from
// the .proto files in proto/sinkhost.
package connectorpb
