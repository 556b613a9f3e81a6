// The redis connector writes rows to Redis as strings, hashes, places, stream entries or messages.
// docs/connectors/redis.md is its manual.
package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/nodes"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/shape"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct{ sdk.NoCoordinator }

func (f factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	w, err := f.NewWriter(ctx, sink)
	if err != nil {
		return err
	}
	return w.Close()
}

func (factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	var c config
	var shaping shape.Config
	if err := cmp.Or(sink.Decode(&c), sink.Decode(&shaping)); err != nil {
		return nil, err
	}
	if c.WaitReplicas > 0 && shaping.Type == "pubsub" {
		return nil, abi.Errorf(abi.InvalidConfig, `property "wait.replicas" is not for pubsub, whose messages no replica keeps`)
	}
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	w := &writer{}
	if w.shape, err = shape.New(&sink.Sink, shaping, options.Cluster); err != nil {
		return nil, err
	}
	if w.nodes, err = nodes.Open(ctx, options); err != nil {
		return nil, errors.Join(err, w.shape.Close())
	}
	return w, nil
}

// runRows bounds a pipeline, and so an MSET or a stream's transaction, during which the server answers nobody else.
const runRows = 2048

// writer has Redis answer for a batch's rows before Write returns. One run of rows is done before the next
// begins, which keeps each key's order.
type writer struct {
	sdk.Unbuffered
	shape *shape.Shape
	nodes *nodes.Set
	work  nodes.Work
}

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	if epoch.Alter == nil {
		return nil
	}
	return w.shape.Follow(epoch.Alter)
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	w.nodes.Begin()
	for from, to := 0, 0; from < rows.Len(); from = to {
		if to = min(from+runRows, rows.Len()); to < rows.Len() && rows.Op(to-1) == batch.UpdateDelete && rows.Op(to) == batch.UpdateInsert {
			to++
		}
		if err := w.shape.Build(ctx, rows, from, to, &w.work); err != nil {
			return err
		}
		refused, err := w.nodes.Deliver(ctx, &w.work)
		for i := 0; err == nil && i < len(refused); i++ {
			err = w.shape.Refuse(ctx, refused[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Changelog implements sdk.ChangelogWriter.
func (w *writer) Changelog() bool { return w.shape.Changelog() }

// Disposable implements sdk.DisposableWriter.
func (*writer) Disposable() bool { return true }

func (w *writer) Close() error { return errors.Join(w.nodes.Close(), w.shape.Close()) }
