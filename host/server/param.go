package server

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// lastCommittedHeader carries the sink's last committed epoch with the response to a start.
const lastCommittedHeader = "sinkhost-last-committed-epoch"

var sinkTypes = map[pb.SinkType]abi.SinkType{
	pb.SinkType_SINK_TYPE_UNSPECIFIED:       "",
	pb.SinkType_SINK_TYPE_APPEND_ONLY:       abi.AppendOnly,
	pb.SinkType_SINK_TYPE_FORCE_APPEND_ONLY: abi.AppendOnly,
	pb.SinkType_SINK_TYPE_UPSERT:            abi.Upsert,
	pb.SinkType_SINK_TYPE_RETRACT:           abi.Retract,
}

// resolve turns a client's description into a sink. Chunks follow payload, if there is one.
func (c call) resolve(ctx context.Context, param *pb.SinkParam, payload *pb.TableSchema) (*sink.Sink, error) {
	if param == nil {
		return nil, abi.Errorf(abi.InvalidConfig, "the request has no sink_param")
	}
	sinkType, known := sinkTypes[param.GetSinkType()]
	if !known {
		return nil, abi.Errorf(abi.InvalidConfig, "unknown sink_type %d", param.GetSinkType())
	}
	properties := propertiesOf(param)
	// An unknown connector is reported as such even when the schema is missing too.
	if _, err := c.host.Find(c.tenant, properties); err != nil && properties["connector"] != "" {
		return nil, err
	}
	schema, err := schemaOf(param.GetTableSchema(), payload)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return c.host.Resolve(ctx, c.tenant,
		journal.Identity{Database: param.GetDbName(), Name: param.GetSinkName(), ID: param.GetSinkId()},
		sink.Definition{Type: sinkType, Schema: *schema, Properties: properties},
	)
}

func schemaOf(table, payload *pb.TableSchema) (*batch.Schema, error) {
	if len(payload.GetColumns()) == 0 {
		return chunk.Schema(table)
	}
	schema, err := chunk.Schema(payload)
	if err != nil || len(schema.Key) > 0 {
		return schema, err
	}
	for _, position := range table.GetPkIndices() {
		name := ""
		if int(position) < len(table.GetColumns()) {
			name = table.GetColumns()[position].GetName()
		}
		if schema.Index(name) < 0 {
			return nil, abi.Errorf(abi.InvalidConfig, "key column %d (%q) of table_schema is not in payload_schema", position, name)
		}
		schema.Key = append(schema.Key, schema.Index(name))
	}
	return schema, schema.Validate()
}

// propertiesOf folds FORMAT … ENCODE … (options) into the properties format, encode and key_encode
// and the options' own names, so that connectors declare them like any other.
func propertiesOf(param *pb.SinkParam) map[string]string {
	properties, format := map[string]string{}, param.GetFormatDesc()
	maps.Copy(properties, param.GetProperties())
	maps.Copy(properties, format.GetOptions())
	for name, value := range map[string]string{
		"format":     strings.TrimPrefix(format.GetFormat().String(), "FORMAT_TYPE_"),
		"encode":     strings.TrimPrefix(format.GetEncode().String(), "ENCODE_TYPE_"),
		"key_encode": strings.TrimPrefix(format.GetKeyEncode().String(), "ENCODE_TYPE_"),
	} {
		if value != "UNSPECIFIED" {
			properties[name] = strings.ToLower(value)
		}
	}
	return properties
}

// announce sets the header that goes out with the response to a start.
func announce(ctx context.Context, s *sink.Sink) error {
	status, err := s.Timeline.Status(ctx)
	if err != nil || status.LastCommitted == nil {
		return err
	}
	return grpc.SetHeader(ctx, metadata.Pairs(lastCommittedHeader, strconv.FormatUint(*status.LastCommitted, 10)))
}
