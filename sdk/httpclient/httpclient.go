// Package httpclient gives a connector net/http over the host's network and TLS. It stands apart
// from package sdk because net/http adds several megabytes to a module.
package httpclient

import (
	"net/http"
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
	return &http.Client{
		Transport: &http.Transport{
			DialContext:         sdk.Dialer{}.DialContext,
			DialTLSContext:      sdk.Dialer{TLS: &tls}.DialContext,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     90 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
