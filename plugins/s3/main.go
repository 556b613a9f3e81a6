// The s3 connector writes JSON lines, CSV or Parquet files into a bucket. Each file is staged as a hidden
// object, and published by copying that on the server.
//
// An unfinished multipart upload under the final key would save the copy, but is no safe place for
// acknowledged rows: servers expire uploads, and MinIO destroys one if its client dies while completing it.
package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type connector struct{}

func open(ctx context.Context, sink *sdk.Sink) (*rolling.Config, *bucket, error) {
	config, err := rolling.Configure(sink)
	if err != nil {
		return nil, nil, err
	}
	b, err := newBucket(sink)
	if err != nil {
		return nil, nil, err
	}
	if err := b.probe(ctx); err != nil {
		return nil, nil, errors.Join(err, b.Close())
	}
	return config, b, nil
}

func (connector) Validate(ctx context.Context, sink *sdk.Sink) error {
	_, b, err := open(ctx, sink)
	if err != nil {
		return err
	}
	return b.Close()
}

func (connector) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	config, b, err := open(ctx, sink)
	if err != nil {
		return nil, err
	}
	w := &writer{bucket: b}
	if w.Roller, err = config.NewRoller(w); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return w, nil
}

func (connector) NewCoordinator(ctx context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	_, b, err := open(ctx, sink)
	if err != nil {
		return nil, err
	}
	return &coordinator{bucket: b, timeline: sink.Timeline, generation: sink.Generation}, nil
}
