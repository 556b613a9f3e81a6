// Webhook is a connector that posts each batch to a URL as JSON lines, at least once.
package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

func init() { sdk.Register(webhook{}) }
func main() {}

type webhook struct{ sdk.NoCoordinator }

func (w webhook) Validate(ctx context.Context, sink *sdk.Sink) error {
	_, err := w.NewWriter(ctx, sink)
	return err
}

func (webhook) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	w := &writer{client: httpclient.New(abi.TLS{})}
	if err := sink.Decode(w); err != nil {
		return nil, err
	}
	if r, err := http.NewRequest(http.MethodPost, w.URL, nil); err != nil || r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		return nil, abi.Errorf(abi.InvalidConfig, `property "url" must be an http or https URL`)
	}
	if w.client.Timeout = w.Timeout; sink.Type != abi.AppendOnly {
		w.options.OpField = "op"
	}
	return w, nil
}

type writer struct {
	sdk.Unbuffered
	URL     string            `prop:"url"`
	Headers map[string]string `prop:"header.*"`
	Timeout time.Duration     `prop:"timeout"`
	client  *http.Client
	options encode.Options
}

func (w *writer) Changelog() bool { return true }

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	var body bytes.Buffer
	if err := sdk.Encode(&body, rows, w.options); err != nil {
		return err
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, &body) // NewWriter checked the URL
	request.Header.Set("Content-Type", "application/x-ndjson")
	for name, value := range w.Headers {
		request.Header.Set(name, value)
	}
	response, err := w.client.Do(request)
	if _, hasKind := errors.AsType[*abi.Error](err); hasKind { // from the dial, so nothing was sent
		return errors.Unwrap(err) // without the URL, which may hold a token
	} else if err != nil {
		return abi.Errorf(abi.OutcomeUnknown, "posting: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 500))
	if response.StatusCode/100 != 2 {
		return abi.Errorf(httpclient.Kind(response.StatusCode), "the server answered %s: %s", response.Status, said)
	}
	return nil
}
