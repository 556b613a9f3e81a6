// Package httpclient gives a connector net/http over the host's network and TLS. It stands apart
// from package sdk because net/http adds several megabytes to a module.
package httpclient

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// New returns an HTTP/1.1 client. The zero abi.TLS verifies https servers against the host
// machine's roots.
//
// The client follows no redirect and returns the 3xx response instead: net/http would repeat a POST
// as a GET without its body, and the 200 that comes back would look like a delivery.
func New(tls abi.TLS) *http.Client {
	t := &transport{open: map[*conn]bool{}}
	t.Transport = &http.Transport{
		DialContext:         t.dialWith(sdk.Dialer{}),
		DialTLSContext:      t.dialWith(sdk.Dialer{TLS: &tls}),
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
	}
	return &http.Client{
		Transport:     t,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Kind returns the kind of error that a status other than 2xx usually stands for.
func Kind(status int) abi.ErrorKind {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return abi.Retryable
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return abi.BadData
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return abi.TargetMismatch
	}
	if status >= http.StatusInternalServerError {
		return abi.OutcomeUnknown
	}
	return abi.TargetMismatch
}

// transport drops the connections that a server closed between calls. net/http's own watch over
// them does not run then, so it would send the next request into one and fail.
type transport struct {
	*http.Transport
	mu   sync.Mutex
	open map[*conn]bool
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	stale := false
	for c := range t.open {
		stale = stale || c.PeerClosed()
	}
	t.mu.Unlock()
	if stale {
		t.CloseIdleConnections()
	}
	return t.Transport.RoundTrip(request)
}

func (t *transport) dialWith(dialer sdk.Dialer) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		dialled, err := dialer.DialContext(ctx, network, address)
		sandboxed, ok := dialled.(sandboxedConn)
		if !ok {
			return dialled, err
		}
		c := &conn{sandboxed, t}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.open[c] = true
		return c, nil
	}
}

type sandboxedConn interface {
	net.Conn
	PeerClosed() bool
}

type conn struct {
	sandboxedConn
	owner *transport
}

func (c *conn) Close() error {
	c.owner.mu.Lock()
	delete(c.owner.open, c)
	c.owner.mu.Unlock()
	return c.sandboxedConn.Close()
}
