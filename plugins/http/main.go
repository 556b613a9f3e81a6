// The http connector posts rows to a URL, at least once. docs/connectors/http.md is its manual.
package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct{ sdk.NoCoordinator }

// Validate posts nothing, since an endpoint may act on any request.
func (factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	w, err := newWriter(sink)
	if err != nil {
		return err
	}
	return errors.Join(w.endpoint.reach(ctx), w.Close())
}

func (factory) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	return newWriter(sink)
}
