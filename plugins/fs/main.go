// The fs connector writes JSON lines or CSV files into a folder. Files are written and synced under
// hidden names, and published by renaming them.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type config struct {
	Path        string `prop:"fs.path"`
	Encode      string `prop:"encode"`
	Format      string `prop:"format"`
	MaxRows     int    `prop:"max_row_count"`
	MaxSize     int64  `prop:"max_file_size"`
	Rollover    int    `prop:"rollover_seconds"`
	Partition   string `prop:"path_partition_prefix"`
	OpField     string `prop:"op_field"`
	Delimiter   string `prop:"csv.delimiter"`
	Header      bool   `prop:"csv.header"`
	Timestamptz string `prop:"timestamptz.handling.mode"`
	JSONB       string `prop:"jsonb.handling.mode"`
	Float       string `prop:"float.handling.mode"`
}

func configure(sink *sdk.Sink) (c config, options encode.Options, err error) {
	if err := sink.Decode(&c); err != nil {
		return c, options, err
	}
	if format := strings.ToLower(c.Format); format != "" && format != "plain" && format != "upsert" {
		return c, options, abi.Errorf(abi.InvalidConfig, `property "format": %.40q is not plain or upsert; the kind of file is set by encode = json or csv`, c.Format)
	}
	if sink.Type != abi.AppendOnly {
		c.OpField = cmp.Or(c.OpField, "op")
	}
	if sink.Schema.Index(c.OpField) >= 0 {
		return c, options, abi.Errorf(abi.InvalidConfig, `the op field would have the name of column %q; choose another with the property "op_field"`, c.OpField)
	}
	if c.Delimiter == `\t` {
		c.Delimiter = "\t"
	}
	options = encode.Options{
		Format: c.Encode, OpField: c.OpField, Delimiter: c.Delimiter, Header: c.Header,
		Timestamptz: c.Timestamptz, JSONB: c.JSONB, NonFinite: c.Float,
	}
	if _, err := encode.New(&sink.Schema, options); err != nil {
		return c, options, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return c, options, nil
}

type connector struct{}

func (connector) Validate(_ context.Context, sink *sdk.Sink) error {
	c, _, err := configure(sink)
	if info, statErr := os.Stat(c.Path); err == nil && statErr == nil && !info.IsDir() {
		return abi.Errorf(abi.TargetMismatch, "%s is not a folder", c.Path)
	}
	return err
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	c, options, err := configure(sink)
	if err != nil {
		return nil, err
	}
	if err := makeFolder(c.Path); err != nil {
		return nil, classify(fmt.Errorf("creating the folder: %w", err))
	}
	return &writer{config: c, options: options, schema: &sink.Schema, folder: folder(c.Path)}, nil
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	c, _, err := configure(sink)
	if err != nil {
		return nil, err
	}
	return &coordinator{folder: folder(c.Path), timeline: sink.Timeline}, nil
}
