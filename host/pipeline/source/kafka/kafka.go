// Package kafka reads the committed JSON records of one topic. It joins no consumer group: the
// pipeline's journal is the only place that has its offsets.
package kafka

import (
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// Kind is the source "kafka".
var Kind = source.Kind{Name: "kafka", Properties: properties, Place: []string{"topic"}, Format: 1, Open: open, Offsets: resetOffsets}

const (
	propertyServers   = "properties.bootstrap.server"
	propertyMode      = "scan.startup.mode"
	propertyMillis    = "scan.startup.timestamp.millis"
	propertyProtocol  = "properties.security.protocol"
	propertyMechanism = "properties.sasl.mechanism"
	propertyUser      = "properties.sasl.username"
	propertyPassword  = "properties.sasl.password"
	propertyCA        = "properties.ssl.ca.location"
	propertyCert      = "properties.ssl.certificate.location"
	propertyKey       = "properties.ssl.key.location"
	propertyIdentify  = "properties.ssl.endpoint.identification.algorithm"
	propertyUnit      = "timestamp.unit"
)

var properties = []abi.Property{
	{Name: propertyServers, Aliases: []string{"kafka.brokers", "properties.bootstrap.servers"}, Required: true,
		Description: "Brokers to start from, as HOST:PORT with commas between. The port defaults to 9092."},
	{Name: "topic", Aliases: []string{"kafka.topic"}, Required: true, Description: "The topic."},
	{Name: "format", Default: plain, Values: []string{plain, upsert, debezium}, Description: "What a record means."},
	{Name: "encode", Default: "json", Values: []string{"json"}, Description: "How a record is written."},
	{Name: "columns", Description: "The columns, such as `id bigint, note text`. Other fields are then ignored."},
	{Name: propertyUnit, Values: []string{"seconds", "milliseconds", "microseconds", "nanoseconds"},
		Description: "What a number counts in a time, timestamp or timestamptz column, if the record has no schema that says so."},
	{Name: propertyMode, Values: []string{"earliest", "latest", "timestamp"},
		Description: "Where the first start begins. Without it: at the timestamp if one is given, at the end if the sink has `snapshot: false`, and otherwise at the earliest record."},
	{Name: propertyMillis, Type: abi.IntProperty, Min: new(int64(0)), Description: "The time to begin at, in milliseconds since 1970."},
	{Name: "scan.bounded.mode", Default: "unbounded", Values: []string{"unbounded", "latest-offset"},
		Description: "With latest-offset, a run ends at the offsets that it found when it started."},
	{Name: "properties.client.id", Default: "sinkhost", Description: "The name under which brokers log the pipeline and apply their quotas."},
	{Name: propertyProtocol, Default: "plaintext", Values: []string{"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"}, Description: "Whether TLS and SASL are used."},
	{Name: propertyMechanism, Default: "PLAIN", Values: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, Description: "How to log in."},
	{Name: propertyUser, Description: "The user to log in as."},
	{Name: propertyPassword, Secret: true, Description: "The user's password."},
	{Name: propertyCA, Aliases: []string{"properties.ssl.ca.pem"}, Type: abi.PEMProperty, Description: "The CA of the brokers' certificates. Without it, the machine's CAs are trusted."},
	{Name: propertyCert, Aliases: []string{"properties.ssl.certificate.pem"}, Type: abi.PEMProperty, Description: "A client certificate."},
	{Name: propertyKey, Aliases: []string{"properties.ssl.key.pem"}, Type: abi.PEMProperty, Secret: true, Description: "The client certificate's key, not encrypted."},
	{Name: propertyIdentify, Default: "https", Values: []string{"https", "none"}, Description: "With none, a broker's certificate need not have its name. That needs a CA."},
}

// The formats.
const (
	plain    = "plain"
	upsert   = "upsert"
	debezium = "debezium"
)

var units = map[string]time.Duration{
	"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond, "nanoseconds": time.Nanosecond,
}

// settings are the properties that say what to read and what to make of it.
type settings struct {
	format   string
	declared []batch.Field
	options  jsonrow.Options
	bounded  bool
	// startAt is earliest, latest or a time in milliseconds.
	startAt int64
}

func readSettings(env *source.Env) (s settings, err error) {
	p := env.Properties
	s = settings{format: p["format"], bounded: p["scan.bounded.mode"] == "latest-offset", startAt: earliest}
	s.options = jsonrow.Options{Declared: p["columns"] != "", Tick: units[p[propertyUnit]], Days: s.format == debezium}
	if s.options.Declared {
		if s.declared, err = textvalue.Columns(p["columns"]); err != nil {
			return s, source.Bad("columns", "%w", err)
		}
	}
	switch mode, millis := p[propertyMode], p[propertyMillis]; {
	case mode == "timestamp" && millis == "":
		return s, source.Bad(propertyMillis, "it is required when %s is timestamp", propertyMode)
	case mode != "timestamp" && mode != "" && millis != "":
		return s, source.Bad(propertyMillis, "it has no effect when %s is %s; remove one of the two", propertyMode, mode)
	case millis != "":
		s.startAt, err = strconv.ParseInt(millis, 10, 64)
	case mode == "latest" || mode == "" && !env.Sink.Snapshot:
		s.startAt = latest
	}
	return s, err
}
