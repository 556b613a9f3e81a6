package record

import (
	"encoding/json"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

// wrap puts a payload beside its schema, as Kafka Connect's JsonConverter reads it. Without a head it
// leaves the payload alone.
type wrap struct {
	head, scratch []byte
}

func (w *wrap) around(payload []byte) []byte {
	if w.head == nil {
		return payload
	}
	w.scratch = append(append(append(w.scratch[:0], w.head...), payload...), '}')
	return w.scratch
}

// connectSchema is a schema of Kafka Connect.
type connectSchema struct {
	Type     string          `json:"type"`
	Fields   []connectSchema `json:"fields,omitzero"`
	Items    *connectSchema  `json:"items,omitempty"`
	Keys     *connectSchema  `json:"keys,omitempty"`
	Values   *connectSchema  `json:"values,omitempty"`
	Optional bool            `json:"optional"`
	Name     string          `json:"name,omitempty"`
	Field    string          `json:"field,omitempty"`
}

func schemaHeads(sink *sdk.Sink, style encode.Options, debezium bool) (ofKey, ofValue []byte) {
	prefix := fmt.Sprintf("sinkhost.%s.%s.", sink.Database, sink.Name)
	value := schemaOf(batch.Field{Type: batch.StructOf(sink.Schema.Columns...)}, style)
	key := connectSchema{Type: "struct", Name: prefix + "Key"}
	for _, position := range sink.Schema.Key {
		key.Fields = append(key.Fields, value.Fields[position])
	}
	if value.Name = prefix + "Value"; debezium {
		before, after := value, value
		before.Field, after.Field = "before", "after"
		stamp := connectSchema{Type: "int64", Field: "ts_ms"}
		source := connectSchema{Type: "struct", Name: prefix + "Source", Field: "source", Fields: []connectSchema{
			{Type: "string", Field: "db"}, {Type: "string", Field: "table", Optional: true}, stamp,
		}}
		value = connectSchema{Type: "struct", Name: prefix + "Envelope", Fields: []connectSchema{before, after, source, {Type: "string", Field: "op"}, stamp}}
	}
	value.Optional = false
	return headOf(key), headOf(value)
}

func headOf(schema connectSchema) []byte {
	text, _ := json.Marshal(schema) // it holds only strings and booleans
	return fmt.Appendf(nil, `{"schema":%s,"payload":`, text)
}

// schemaOf describes a field as the style spells it.
func schemaOf(field batch.Field, style encode.Options) connectSchema {
	s := connectSchema{Field: field.Name, Optional: true}
	unnamed := func(inner batch.Field) *connectSchema { return new(schemaOf(batch.Field{Type: inner.Type}, style)) }
	switch field.Kind {
	case batch.List, batch.Vector:
		s.Type, s.Items = "array", unnamed(field.Fields[0])
	case batch.Map:
		s.Type, s.Keys, s.Values = "map", &connectSchema{Type: "string"}, unnamed(field.Fields[0].Fields[1])
	case batch.Struct:
		s.Type, s.Fields = "struct", []connectSchema{}
		for _, inner := range field.Fields {
			s.Fields = append(s.Fields, schemaOf(inner, style))
		}
	default:
		s.Type, s.Name = scalarType(field.Kind, style)
	}
	return s
}

func scalarType(kind batch.Kind, style encode.Options) (primitive, logical string) {
	const connect = "org.apache.kafka.connect.data."
	switch {
	case kind == batch.Boolean || kind == batch.Int16 || kind == batch.Int32 || kind == batch.Int64:
		return kind.String(), ""
	case kind == batch.Float32:
		return "float", ""
	case kind == batch.Float64:
		return "double", ""
	case kind == batch.Bytea || kind == batch.Variant:
		return "bytes", ""
	case kind == batch.JSONB:
		return "string", "io.debezium.data.Json"
	case kind == batch.Interval:
		return "string", "io.debezium.time.Interval"
	case kind == batch.Date && style.Date == "unix_day":
		return "int32", connect + "Date"
	case kind == batch.Date && style.Date == "number":
		return "int32", ""
	case kind == batch.Time && style.Time == "milli":
		return "int32", connect + "Time"
	case kind == batch.Timestamp && style.Timestamp == "milli", kind == batch.Timestamptz && style.Timestamptz == "milli":
		return "int64", connect + "Timestamp"
	case kind == batch.Timestamptz && style.Timestamptz == "micro":
		return "int64", "io.debezium.time.MicroTimestamp"
	case kind == batch.Timestamptz && style.Timestamptz != "utc_without_suffix":
		return "string", "io.debezium.time.ZonedTimestamp"
	}
	return "string", ""
}
