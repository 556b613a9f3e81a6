package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/columns"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/commit"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/partition"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/sdk"
)

// target is a sink's table, which it makes and widens until it fits.
type target struct {
	*commit.Table
	config *config
	schema *batch.Schema
	// key is nil for a sink that only appends.
	key   []int
	maker columns.Maker
}

func (f factory) openTarget(sink *sdk.Sink) (*target, error) {
	c, err := readConfig(sink)
	if err != nil {
		return nil, err
	}
	t := &target{config: c, schema: &sink.Schema, maker: columns.Maker{Precision: c.Precision, Scale: c.Scale},
		Table: &commit.Table{Sink: strings.TrimPrefix(sink.Database+"."+sink.Name, "."), Timeline: sink.Timeline, Generation: sink.Generation,
			Retries: c.Retries, IndexKeys: c.IndexSize / keyindex.BytesPerKey, Retention: c.retention()}}
	if sink.Type != abi.AppendOnly && len(sink.Schema.Columns) > 0 {
		if t.key = sink.Schema.Key; len(t.key) == 0 {
			return nil, invalid(`a sink of the type %s needs a "primary_key"`, sink.Type)
		}
	}
	if t.Name, err = c.name(); err != nil {
		return nil, err
	}
	t.Files, t.Catalog, err = c.open(t.Name, f.around)
	return t, err
}

func (t *target) Close() error {
	t.Catalog.Close()
	return t.Files.Close()
}

// define returns the table that the sink would make, and fails if it could not write to that.
func (t *target) define() (*table.Definition, error) {
	d := &table.Definition{Schema: t.maker.Schema(t.schema.Columns, t.key), Properties: t.config.tableProperties()}
	err := columns.CheckNames(&d.Schema, 0, nil)
	if err != nil {
		return nil, err
	} else if d.Spec, err = partition.Parse(t.config.PartitionBy, &d.Schema); err != nil {
		return nil, invalid(`property "partition_by": %w`, err)
	}
	imagined, err := table.Parse(d.First("/table"))
	if err == nil {
		_, err = stage.NewPlan(imagined, t.schema, t.key)
	}
	return d, err
}

// check fails unless the table fits once it has the schema that is returned, which is nil if it has all columns.
func (t *target) check(m *table.Metadata) (*table.Schema, error) {
	wider, added := t.maker.Widen(m, t.schema.Columns)
	if len(added) > 0 && !t.config.AddColumns {
		return nil, abi.Errorf(abi.TargetMismatch, "the table %q lacks the columns %q; add them, or set add_missing_columns", t.Name, added)
	}
	imagined := *m
	imagined.Schema = wider
	if _, err := stage.NewPlan(&imagined, t.schema, t.key); err != nil || len(added) == 0 {
		return nil, err
	}
	return &wider, columns.CheckNames(&wider, m.LastColumnID, m.Specs)
}

func (t *target) validate(ctx context.Context) error {
	m, err := t.Load(ctx)
	if errors.Is(err, catalog.ErrMissing) && t.config.Create {
		_, err = t.define()
	} else if err == nil {
		_, err = t.check(m)
	}
	return err
}

// fit makes or widens the table. Several instances may at once: whoever loses finds the work done.
func (t *target) fit(ctx context.Context) (*table.Metadata, error) {
	m, err := t.Widen(ctx, t.check)
	if !errors.Is(err, catalog.ErrMissing) || !t.config.Create {
		return m, err
	}
	d, err := t.define()
	if err != nil {
		return nil, err
	} else if err := t.Catalog.Create(ctx, d); err != nil {
		return nil, err
	}
	return t.Widen(ctx, t.check)
}

// alter adds columns at once in either mode, which loses nothing, since the writers that follow need them.
func (t *target) alter(ctx context.Context, change *abi.Alteration) error {
	_, err := t.Widen(ctx, func(m *table.Metadata) (*table.Schema, error) {
		wider, added := t.maker.Widen(m, change.Add)
		for _, name := range slices.Sorted(maps.Keys(change.Defaults)) {
			if slices.Contains(added, name) && !t.config.IgnoreDefaults {
				return nil, abi.Errorf(abi.TargetMismatch, "the rows so far have a value in the new column %q, which a table of format version 2 cannot give them; "+
					"add the column to the table %q and fill it, or set ignore_column_defaults to leave it NULL in those rows", name, t.Name)
			}
		}
		if len(added) == 0 {
			return nil, nil
		}
		return &wider, columns.CheckNames(&wider, m.LastColumnID, m.Specs)
	})
	return err
}
