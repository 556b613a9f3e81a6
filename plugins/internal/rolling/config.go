// Package rolling is what the fs and s3 connectors share: their options, when one file ends and the next
// begins, and what files are called.
package rolling

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

// properties are declared alike by both manifests.
type properties struct {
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
	Compression string `prop:"parquet.compression"`
	Precision   int    `prop:"parquet.decimal.precision"`
	Scale       int    `prop:"parquet.decimal.scale"`
}

// Config is a sink's checked options.
type Config struct {
	properties
	schema *batch.Schema
}

// Configure refuses options that do not suit the sink.
func Configure(sink *sdk.Sink) (*Config, error) {
	c := &Config{schema: &sink.Schema}
	if err := sink.Decode(&c.properties); err != nil {
		return nil, err
	}
	if format := strings.ToLower(c.Format); format != "" && format != "plain" && format != "upsert" {
		return nil, abi.Errorf(abi.InvalidConfig, `property "format": %.40q is not plain or upsert; the kind of file is set by encode = json, csv or parquet`, c.Format)
	}
	if sink.Type != abi.AppendOnly {
		c.OpField = cmp.Or(c.OpField, "op")
	}
	if sink.Schema.Index(c.OpField) >= 0 {
		return nil, abi.Errorf(abi.InvalidConfig, `the op field would have the name of column %q; choose another with the property "op_field"`, c.OpField)
	}
	if c.Delimiter == `\t` {
		c.Delimiter = "\t"
	}
	if err := c.checkEncoding(); err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return c, nil
}

func (c *Config) checkEncoding() error {
	if !c.parquet() {
		_, err := encode.New(c.schema, c.text())
		return err
	}
	if c.Scale > c.Precision {
		return fmt.Errorf(`property "parquet.decimal.scale": %d is more than the precision, %d`, c.Scale, c.Precision)
	}
	sieve, err := sdk.NewSieve(c.schema, c.layout())
	if err != nil {
		return err
	}
	return sieve.Close()
}

func (c *Config) parquet() bool { return c.Encode == abi.ParquetFormat }

func (c *Config) text() encode.Options {
	return encode.Options{
		Format: c.Encode, OpField: c.OpField, Delimiter: c.Delimiter, Header: c.Header,
		Timestamptz: c.Timestamptz, JSONB: c.JSONB, NonFinite: c.Float,
	}
}

func (c *Config) layout() abi.Parquet {
	return abi.Parquet{OpField: c.OpField, Compression: c.Compression, DecimalPrecision: c.Precision, DecimalScale: c.Scale}
}

// File is one of a stage's files. It is part of the fs connector's stored format.
type File struct {
	// Partition is the folder to publish it in, or empty.
	Partition string `json:"partition,omitempty"`
	Extension string `json:"extension"`
	Size      int64  `json:"size"`
}

// Name returns the path of a stage's nth file below the sink's folder. Names sort by epoch, and within a
// writer's epoch by row.
func (f File) Name(epoch uint64, stage string, n int) string {
	return path.Join(f.Partition, fmt.Sprintf("%020d_%s_%06d.%s", epoch, stage, n, f.Extension))
}
