package shape

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/template"
)

// The values of redis_value_type.
const (
	stringType = "string"
	hashType   = "hash"
	geoType    = "geospatial"
	streamType = "stream"
	pubsubType = "pubsub"
)

// Config holds the properties that say what a row becomes.
type Config struct {
	jsonstyle.Config
	Type        string `prop:"redis_value_type"`
	Format      string `prop:"format"`
	Encode      string `prop:"encode"`
	KeyEncode   string `prop:"key_encode"`
	KeyFormat   string `prop:"key_format"`
	ValueFormat string `prop:"value_format"`
	OpField     string `prop:"op_field"`

	Longitude     string `prop:"longitude"`
	Latitude      string `prop:"latitude"`
	Member        string `prop:"member"`
	Stream        string `prop:"stream"`
	StreamColumn  string `prop:"stream_column"`
	Channel       string `prop:"channel"`
	ChannelColumn string `prop:"channel_column"`
}

// logs reports whether rows are appended to something, instead of kept by key.
func (c *Config) logs() bool { return c.Type == streamType || c.Type == pubsubType }

// check refuses a property that would have no effect, and changes that could not be written.
func (c *Config) check(sink *abi.Sink) error {
	keyed := []string{stringType, hashType, geoType}
	uses := map[string]struct {
		value string
		types []string
	}{
		"key_encode": {c.KeyEncode, keyed}, "key_format": {c.KeyFormat, append(keyed, streamType)},
		"value_format": {c.ValueFormat, []string{stringType, streamType, pubsubType}}, "op_field": {c.OpField, []string{streamType, pubsubType}},
		"longitude": {c.Longitude, []string{geoType}}, "latitude": {c.Latitude, []string{geoType}}, "member": {c.Member, []string{geoType}},
		"stream": {c.Stream, []string{streamType}}, "stream_column": {c.StreamColumn, []string{streamType}},
		"channel": {c.Channel, []string{pubsubType}}, "channel_column": {c.ChannelColumn, []string{pubsubType}},
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		if use := uses[name]; use.value != "" && !slices.Contains(use.types, c.Type) {
			return fmt.Errorf("property %q is not for redis_value_type %s, only for %v", name, c.Type, use.types)
		}
	}
	changes, hasValue := sink.Type != abi.AppendOnly, c.Type != hashType && c.Type != geoType
	switch {
	case c.Encode == "json" && c.ValueFormat != "":
		return errors.New(`property "value_format" needs encode template`)
	case c.Encode == "template" && c.ValueFormat == "" && hasValue:
		return errors.New(`encode template needs property "value_format"`)
	case c.OpField != "" && c.ValueFormat != "":
		return errors.New(`property "op_field" is a field of JSON, and so does not go with "value_format"`)
	case c.KeyEncode != "" && c.KeyFormat != "":
		return errors.New(`give only one of the properties "key_encode" and "key_format"`)
	case c.logs() && changes && c.OpField == "":
		return fmt.Errorf(`redis_value_type %s cannot update or delete; set type to append-only, or set "op_field" to send every change`, c.Type)
	case !c.logs() && changes && c.Format == "plain":
		return fmt.Errorf("format plain has inserts only, and the sink's type is %s; use format upsert", sink.Type)
	case !c.logs() && len(sink.Schema.Key) == 0:
		return fmt.Errorf("redis_value_type %s keeps rows by key; set primary_key, or use redis_value_type stream", c.Type)
	}
	return nil
}

func columnOf(schema *batch.Schema, property, name string) (int, error) {
	switch column := schema.Index(name); {
	case name == "":
		return 0, fmt.Errorf("property %q is required", property)
	case column < 0:
		return 0, fmt.Errorf("property %q: the sink has no column %q", property, name)
	default:
		return column, nil
	}
}

func parse(schema *batch.Schema, property, format string) (*template.Template, error) {
	t, err := template.Parse(format, schema)
	if err != nil {
		return nil, fmt.Errorf("property %q: %w", property, err)
	}
	return t, nil
}

// logName returns the name of the stream or channel.
func (c *Config) logName(schema *batch.Schema) (*template.Template, error) {
	property := map[string]string{streamType: "stream", pubsubType: "channel"}[c.Type]
	fixed, byColumn := cmp.Or(c.Stream, c.Channel), cmp.Or(c.StreamColumn, c.ChannelColumn)
	if (fixed == "") == (byColumn == "") {
		return nil, fmt.Errorf("give exactly one of the properties %q and %q", property, property+"_column")
	} else if fixed != "" {
		return template.Literal(fixed), nil
	}
	column, err := columnOf(schema, property+"_column", byColumn)
	if err != nil {
		return nil, err
	}
	return template.OfColumn(schema, column), nil
}

// keyName returns the name of a row's Redis key, or nil if that is the JSON of its key. The name and
// the columns in besides must be exactly the key: fewer would merge rows, and a delete may lack others.
func (c *Config) keyName(schema *batch.Schema, besides ...int) (t *template.Template, err error) {
	switch {
	case c.KeyFormat != "":
		if t, err = parse(schema, "key_format", c.KeyFormat); err != nil {
			return nil, err
		}
	case c.Type == geoType:
		return nil, errors.New(`property "key_format" is required`)
	case c.KeyEncode != "text":
		return nil, nil
	case len(schema.Key) > 1:
		return nil, errors.New(`key_encode text needs a key of one column; use "key_format"`)
	default:
		t = template.OfColumn(schema, schema.Key[0])
	}
	used := append(t.Columns(), besides...)
	for _, column := range used {
		if !slices.Contains(schema.Key, column) {
			return nil, fmt.Errorf("column %q says where a row goes, so it must be part of primary_key", schema.Columns[column].Name)
		}
	}
	for _, column := range schema.Key {
		if !slices.Contains(used, column) {
			return nil, fmt.Errorf(`property "key_format" lacks the key column %q, so different rows would replace each other`, schema.Columns[column].Name)
		}
	}
	return t, nil
}
