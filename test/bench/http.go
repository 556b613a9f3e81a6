package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

func init() { connectors["http"] = (*bench).toHTTP }

func (b *bench) toHTTP() {
	var lines atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a broken request shows in the count
		lines.Add(int64(bytes.Count(body, []byte("\n"))))
	}))
	defer server.Close()
	of := func(rows string) func() (map[string]string, func() int) {
		return func() (map[string]string, func() int) {
			return map[string]string{"url": server.URL, "batch_size": rows, "hmac.secret": "signed"}, func() int { return int(lines.Swap(0)) }
		}
	}
	b.againstNative("http", []string{server.Listener.Addr().String()},
		workload{what: "signed batches", rows: 1 << 20, keyed: true, prepare: of("1000")},
		workload{what: "a signed request for each row", rows: 1 << 13, prepare: of("1")})
}
