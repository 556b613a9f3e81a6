package main

import (
	"context"
	"encoding/json"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/kafka/internal/broker"
	"github.com/sinkhost/sinkhost/plugins/kafka/internal/record"
	"github.com/sinkhost/sinkhost/sdk"
)

// stagingFormat is the manifest's staging.writes.
const stagingFormat = 1

// staged is a barrier's metadata. An epoch that produced nothing has no transaction.
type staged struct {
	Format      int                 `json:"format"`
	Transaction *broker.Transaction `json:"transaction,omitempty"`
}

// writer has the brokers acknowledge a batch's records before Write returns.
type writer struct {
	cluster  *broker.Cluster
	producer *broker.Producer
	format   *record.Format
}

func (w *writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	if epoch.Mode == abi.Coordinated {
		return w.producer.Begin(ctx, epoch.Stage)
	}
	return w.producer.Begin(ctx, "")
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	if err := w.format.Load(ctx, rows); err != nil {
		return err
	}
	return w.producer.Produce(ctx, w.format, func(record int, reason error) error {
		return sdk.Reject(ctx, rows.Row(w.format.Row(record)), "", reason)
	})
}

// Durable implements sdk.DurableWriter.
func (*writer) Durable() bool { return true }

func (w *writer) Barrier(context.Context, abi.Epoch) ([]byte, error) {
	transaction, err := w.producer.Seal()
	if err != nil {
		return nil, err
	}
	return json.Marshal(staged{stagingFormat, transaction})
}

func (w *writer) Close() error {
	w.cluster.Close()
	return w.format.Close()
}
