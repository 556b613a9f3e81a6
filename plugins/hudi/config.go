package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

type config struct {
	store.Properties
	Path        string        `prop:"path"`
	Create      bool          `prop:"create_table_if_not_exists"`
	Name        string        `prop:"hoodie.table.name"`
	Precision   int           `prop:"decimal.precision"`
	Scale       int           `prop:"decimal.scale"`
	Compression string        `prop:"hoodie.parquet.compression.codec"`
	MaxFileSize int64         `prop:"write.parquet.max.file.size"`
	MergeMemory int64         `prop:"write.merge.max_memory"`
	Retain      int           `prop:"clean.retain_commits"`
	Patience    time.Duration `prop:"commit.takeover.timeout"`

	// These are fixed when a table is made. One that is not given is empty, and the table's own then holds.
	Buckets    int    `prop:"hoodie.bucket.index.num.buckets"`
	Precombine string `prop:"precombine.field"`
	Partition  string `prop:"hoodie.datasource.write.partitionpath.field"`
	HiveStyle  string `prop:"hoodie.datasource.write.hive_style_partitioning"`
	Escaped    string `prop:"hoodie.datasource.write.partitionpath.urlencode"`
}

const (
	bucketsProperty    = "hoodie.bucket.index.num.buckets"
	precombineProperty = "precombine.field"
	partitionProperty  = "hoodie.datasource.write.partitionpath.field"
	defaultBuckets     = 4
)

func invalid(format string, args ...any) error { return abi.Errorf(abi.InvalidConfig, format, args...) }

func readConfig(sink *sdk.Sink) (*config, error) {
	c := &config{}
	if err := sink.Decode(c); err != nil {
		return nil, err
	} else if c.Scale > c.Precision {
		return nil, invalid(`property "decimal.scale" is %d, which is more than the precision, %d`, c.Scale, c.Precision)
	}
	c.Path = cmp.Or(strings.TrimRight(c.Path, "/"), c.Path)
	c.Name = cmp.Or(strings.TrimSpace(c.Name), schema.Name(c.Path[strings.LastIndexByte(c.Path, '/')+1:]), "table")
	return c, nil
}

// layout returns that of a new table for the sink.
func (c *config) layout(sink *sdk.Sink) (keys.Layout, error) {
	l := keys.Layout{Precombine: schema.Name(c.Precombine), HiveStyle: c.HiveStyle == "true", Escaped: c.Escaped != "false"}
	for name := range strings.SplitSeq(c.Partition, ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		} else if sink.Schema.Index(name) < 0 || slices.Contains(l.Partition, schema.Name(name)) {
			return l, invalid("property %q: %q is not a column of the sink, or is named twice", partitionProperty, name)
		}
		l.Partition = append(l.Partition, schema.Name(name))
	}
	switch {
	case sink.Type == abi.AppendOnly && (c.Precombine != "" || c.Buckets > 0):
		return l, invalid("the properties %q and %q are for a table with a key; set type to upsert, and primary_key", precombineProperty, bucketsProperty)
	case sink.Type == abi.AppendOnly:
		return l, nil
	case len(sink.Schema.Key) == 0:
		return l, invalid("a sink of type %s needs a key; set primary_key, or set type to append-only", sink.Type)
	case c.Precombine != "" && sink.Schema.Index(c.Precombine) < 0:
		return l, invalid("property %q: %q is not a column of the sink", precombineProperty, c.Precombine)
	}
	for _, column := range sink.Schema.Key {
		l.Key = append(l.Key, schema.Name(sink.Schema.Columns[column].Name))
	}
	l.Buckets = cmp.Or(c.Buckets, defaultBuckets)
	return l, nil
}

// differs says how a table's layout goes against what the sink has asked for, if it does.
func (c *config) differs(wanted, found keys.Layout) error {
	switch {
	case len(wanted.Key) == 0 && len(found.Key) > 0:
		return fmt.Errorf("has the key %v, by which it would merge appended rows; set type to upsert, and primary_key", found.Key)
	case len(wanted.Key) > 0 && len(found.Key) == 0:
		return fmt.Errorf("has no key, and the sink has %v; set type to append-only, or choose another path", wanted.Key)
	case !slices.Equal(slices.Sorted(slices.Values(wanted.Key)), slices.Sorted(slices.Values(found.Key))):
		return fmt.Errorf("has the key %v, and the sink has %v", found.Key, wanted.Key)
	}
	for _, p := range []struct {
		name          string
		given         bool
		wanted, found any
	}{
		{bucketsProperty, c.Buckets > 0, wanted.Buckets, found.Buckets},
		{precombineProperty, c.Precombine != "", wanted.Precombine, found.Precombine},
		{partitionProperty, c.Partition != "", strings.Join(wanted.Partition, ","), strings.Join(found.Partition, ",")},
		{"hoodie.datasource.write.hive_style_partitioning", c.HiveStyle != "", wanted.HiveStyle, found.HiveStyle},
		{"hoodie.datasource.write.partitionpath.urlencode", c.Escaped != "", wanted.Escaped, found.Escaped},
	} {
		if p.given && p.wanted != p.found {
			return fmt.Errorf("was made with %s = '%v', which cannot become '%v'; leave the property out, or choose another path", p.name, p.found, p.wanted)
		}
	}
	return nil
}
