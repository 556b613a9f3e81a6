package main

import (
	"context"
	"encoding/json"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/staging"
)

// writer commits each Write, to the table or to staging, so it holds no lock between calls.
type writer struct {
	*endpoint
	// stage is nil in a local epoch.
	stage    *staging.Stage
	canStage bool
}

func (w *writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) (err error) {
	if w.stage = nil; epoch.Mode == abi.Coordinated {
		w.stage = staging.NewStage(epoch, w.stream)
	}
	if w.stage != nil && !w.canStage {
		err = w.repeatable(ctx, func(tx *session.Tx) error { return w.area.Open(tx, true) })
		w.canStage = err == nil
	}
	if err != nil || epoch.Alter == nil {
		return err
	}
	// DDL cannot be part of a commit, and a column that comes early loses nothing.
	err = w.repeatable(ctx, func(tx *session.Tx) error { return w.target.AddColumns(tx, epoch.Alter) })
	if err != nil || w.stage != nil {
		return err
	}
	return w.Transact(ctx, func(tx *session.Tx) error { return w.target.Truncate(tx, epoch.Alter) })
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	var rejected rowset.Set
	withChanges := func(work func(*session.Tx, *apply.Changes) error) func(*session.Tx) error {
		return func(tx *session.Tx) error {
			plan, err := w.target.Plan(tx, &w.stream)
			if err != nil {
				return err
			}
			changes, err := plan.Changes(tx, rows, &rejected)
			if err != nil {
				return err
			}
			return work(tx, changes)
		}
	}
	if w.stage == nil {
		return w.Transact(ctx, withChanges(func(tx *session.Tx, changes *apply.Changes) error {
			_, err := changes.Apply(tx, nil)
			return err
		}))
	}
	var piece staging.Piece
	err := w.repeatable(ctx, withChanges(func(tx *session.Tx, changes *apply.Changes) (err error) {
		if err = changes.Check(tx); err == nil {
			piece, err = w.area.Store(tx, w.stage, rows, rejected)
		}
		piece.Removes = changes.Removes()
		return err
	}))
	if err == nil {
		w.stage.Pieces = append(w.stage.Pieces, piece)
	}
	return err
}

// Durable implements sdk.DurableWriter.
func (w *writer) Durable() bool { return w.stage == nil }

// Disposable implements sdk.DisposableWriter.
func (*writer) Disposable() bool { return true }

func (w *writer) Barrier(context.Context, abi.Epoch) (metadata []byte, err error) {
	if w.stage != nil {
		metadata, err = json.Marshal(w.stage)
	}
	return metadata, err
}
