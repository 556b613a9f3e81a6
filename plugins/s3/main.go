// The s3 connector writes JSON lines, CSV or Parquet files into a bucket. Each file is staged as an
// unfinished multipart upload under its final key, which no reader can see, and published by completing that.
package main

import (
	"context"

	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type connector struct{}

func configure(sink *sdk.Sink) (*rolling.Config, *bucket, error) {
	config, err := rolling.Configure(sink)
	if err != nil {
		return nil, nil, err
	}
	b, err := openBucket(sink)
	return config, b, err
}

// Validate makes a request that needs the server, the keys and the bucket, and that finds nothing.
func (connector) Validate(ctx context.Context, sink *sdk.Sink) error {
	_, b, err := configure(sink)
	if err != nil {
		return err
	}
	defer b.Close()
	_, err = b.notes(ctx, "none")
	return err
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	config, b, err := configure(sink)
	if err != nil {
		return nil, err
	}
	w := &writer{bucket: b}
	if w.Roller, err = config.NewRoller(w); err != nil {
		return nil, err
	}
	return w, nil
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	_, b, err := configure(sink)
	if err != nil {
		return nil, err
	}
	return &coordinator{bucket: b, timeline: sink.Timeline}, nil
}
