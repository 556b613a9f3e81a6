// The elasticsearch connector writes and deletes documents in Elasticsearch or OpenSearch.
// docs/connectors/elasticsearch.md is its manual.
package main

import (
	"context"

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
	w, err := newWriter(sink)
	if err != nil {
		return nil, err
	}
	if err := w.checkTarget(ctx); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}
