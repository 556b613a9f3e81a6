package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/ledger"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/merge"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

// target is the table as one sink's writer or coordinator reaches it.
type target struct {
	*ledger.Ledger
	config *config
	sink   *sdk.Sink
}

// open makes no request.
func (f factory) open(sink *sdk.Sink) (*target, error) {
	c, err := readConfig(sink)
	if err != nil {
		return nil, err
	}
	s3, err := c.S3()
	if err != nil {
		return nil, err
	}
	files, err := store.Open(c.Path, s3)
	if err != nil {
		return nil, err
	} else if f.around != nil {
		files = f.around(files)
	}
	return &target{Ledger: &ledger.Ledger{Table: &table.Table{Store: files, Path: c.Path}, Patience: c.Patience, Retain: c.Retain}, config: c, sink: sink}, nil
}

func (t *target) Close() error { return t.Table.Store.Close() }

func (t *target) decimals() schema.Decimals {
	return schema.Decimals{Precision: t.config.Precision, Scale: t.config.Scale}
}

// define returns the table that is there, or else the one to make. It changes nothing.
func (t *target) define(ctx context.Context) (d *table.Definition, missing bool, err error) {
	wanted, err := t.config.layout(t.sink)
	if err != nil {
		return nil, false, err
	}
	switch d, err = t.Table.Load(ctx); {
	case errors.Is(err, table.ErrMissing) && t.config.Create:
		d = &table.Definition{Name: t.config.Name, Layout: wanted}
		if d.Schema, err = schema.Empty(d.Name).Add(t.sink.Schema.Columns, t.decimals()); err != nil {
			return nil, true, err
		}
		return d, true, t.Table.CheckVacant(ctx)
	case err != nil:
		return nil, false, err
	}
	if err := t.config.differs(wanted, d.Layout); err != nil {
		return nil, false, t.Table.Mismatch("%w", err)
	}
	return d, false, nil
}

// ensure returns the table, which it makes if it may. It reads a new one back, since another sink may have been first.
func (t *target) ensure(ctx context.Context) (*table.Definition, error) {
	d, missing, err := t.define(ctx)
	if err != nil || !missing {
		return d, err
	}
	if err := t.try(d); err != nil {
		return nil, err
	}
	if err := t.Table.Create(ctx, d); err != nil {
		return nil, err
	}
	d, _, err = t.define(ctx)
	return d, err
}

// stager fails if the sink's columns do not fit the table.
func (t *target) stager(d *table.Definition) (*stage.Writer, error) {
	return stage.NewWriter(t.Table, d, &t.sink.Schema, stage.Options{Decimals: t.decimals(), MaxFileSize: t.config.MaxFileSize})
}

func (t *target) try(d *table.Definition) error {
	w, err := t.stager(d)
	if err != nil {
		return err
	}
	return w.Close()
}

// publish makes one instant of the stages of one epoch. It calls check before it writes anything, unless the
// instant is there already.
func (t *target) publish(ctx context.Context, stages []*stage.Stage, progress ledger.Progress, check func() error) error {
	options := merge.Options{Compression: t.config.Compression, MaxFileSize: t.config.MaxFileSize, Memory: t.config.MergeMemory}
	origin := map[string]string{"sinkhost.sink": t.sink.Name, "sinkhost.timeline": t.sink.Timeline, "sinkhost.epoch": strconv.FormatUint(stages[0].Epoch, 10)}
	request := ledger.Request{Progress: progress, Prepare: func(ctx context.Context, view *table.View, at string) (ledger.Work, error) {
		if err := check(); err != nil {
			return ledger.Work{}, err
		}
		return merge.Prepare(ctx, view, at, stages, options, origin)
	}}
	for _, s := range stages {
		request.Stages = append(request.Stages, s.ID)
	}
	// Staged rows fit, so it is a stored one that does not. For bad_data the host would roll back a commit of
	// which earlier instants may be complete.
	err := t.Commit(ctx, request)
	if abi.KindOf(err) == abi.BadData {
		return t.Table.Mismatch("has a row that does not fit its present columns: %w", err)
	}
	return err
}
