package main

import (
	"context"
	"encoding/json"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/staging"
)

// writer makes one transaction of each Write, so it holds nothing between calls.
type writer struct {
	*endpoint
	// stage is nil in a local epoch.
	stage    *staging.Stage
	areaOpen bool
}

func (w *writer) open(ctx context.Context, mode abi.CommitMode) error {
	if err := w.openTarget(ctx); err != nil || mode != abi.Coordinated {
		return err
	}
	return w.openArea(ctx)
}

func (w *writer) openArea(ctx context.Context) error {
	if w.areaOpen {
		return nil
	}
	err := w.session.Transact(ctx, w.area.Open)
	w.areaOpen = err == nil
	return invisible(err)
}

func (w *writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	if epoch.Alter != nil {
		alter := w.target.Alter
		if epoch.Mode == abi.Coordinated {
			alter = w.target.MakeWay
		}
		if err := w.session.Transact(ctx, func(tx *session.Tx) error { return alter(tx, epoch.Alter) }); err != nil {
			return err
		}
	}
	if w.stage = nil; epoch.Mode != abi.Coordinated {
		return nil
	}
	w.stage = staging.NewStage(epoch.Stage, w.stream)
	w.stage.Alter = epoch.Alter
	return w.openArea(ctx)
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	var rejected rowset.Set
	if w.stage == nil {
		return apply.Transact(ctx, w.session, func(tx *session.Tx, mode apply.Mode) error {
			plan, err := w.plan(tx)
			if err != nil {
				return err
			}
			changes, err := plan.Changes(tx, rows, &rejected)
			if err != nil {
				return err
			}
			_, err = changes.Apply(tx, mode)
			return err
		})
	}
	var plan *apply.Plan
	err := w.session.Transact(ctx, func(tx *session.Tx) (err error) {
		if plan, err = w.plan(tx); err != nil {
			return err
		}
		if err := plan.Check(tx, rows, &rejected); err != nil {
			return err
		}
		return w.area.Store(tx, w.stage, rows, rejected)
	})
	if err == nil {
		w.stage.Stored(rows, plan)
	}
	return invisible(err)
}

func (w *writer) plan(tx *session.Tx) (*apply.Plan, error) {
	if err := w.target.Lock(tx); err != nil {
		return nil, err
	}
	return w.target.Plan(tx, &w.stream)
}

// Durable implements sdk.DurableWriter.
func (w *writer) Durable() bool { return w.stage == nil }

func (w *writer) Barrier(context.Context, abi.Epoch) ([]byte, error) {
	if w.stage == nil {
		return nil, nil
	}
	return json.Marshal(w.stage)
}
