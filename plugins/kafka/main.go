// The kafka connector produces a record for each change. docs/connectors/kafka.md is its manual.
package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/kafka/internal/broker"
	"github.com/sinkhost/sinkhost/plugins/kafka/internal/record"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct{}

func (factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	w, err := newWriter(sink)
	if err != nil {
		return err
	}
	defer w.Close()
	if _, err := w.cluster.TopicID(ctx); err != nil || sink.Mode != abi.Coordinated {
		return err
	}
	return w.cluster.CheckTransactions(ctx)
}

// Describe implements sdk.Describer, so that a pipeline does not write to the topic that it reads.
func (factory) Describe(ctx context.Context, sink *sdk.Sink) (described abi.Described, err error) {
	cluster, err := broker.New(sink)
	if err != nil {
		return described, err
	}
	defer cluster.Close()
	described.ID, err = cluster.TopicID(ctx)
	return described, err
}

func (factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	w, err := newWriter(sink)
	if err != nil {
		return nil, err
	}
	if w.producer, err = broker.NewProducer(ctx, w.cluster); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func newWriter(sink *sdk.Sink) (*writer, error) {
	format, err := record.NewFormat(sink)
	if err != nil {
		return nil, err
	}
	cluster, err := broker.New(sink)
	if err != nil {
		return nil, errors.Join(err, format.Close())
	}
	return &writer{cluster: cluster, format: format}, nil
}

// NewCoordinator fences no one. Kafka has no place for a generation, and needs none: an older
// coordinator can only end transactions that the journal has decided to commit.
func (factory) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	cluster, err := broker.New(sink)
	if err != nil {
		return nil, err
	}
	return &coordinator{cluster}, nil
}
