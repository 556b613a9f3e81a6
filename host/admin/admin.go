// Package admin is the HTTP API through which operators and probes look at a host.
package admin

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
)

type api struct {
	host *sink.Host
}

// Handler serves the API of a host that is ready while ready returns true. With loopback set it
// answers /v1 only under a loopback name, so that a web page cannot reach it by rebinding its own.
func Handler(host *sink.Host, ready func() bool, loopback bool) http.Handler {
	a, mux := api{host}, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /metrics", a.metrics)
	mux.HandleFunc("GET /v1/plugins", a.plugins)
	mux.HandleFunc("GET /v1/sinks", a.sinks)
	a.routeTimelines(mux)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if loopback && strings.HasPrefix(r.URL.Path, "/v1/") && !isLoopback(r.Host) {
			http.Error(w, "this API answers only to a loopback name", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func isLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // fails only when the client has gone
}

// Plugin is a connector as the API and the command line show it.
type Plugin struct {
	*abi.Manifest
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
	Path   string `json:"path"`
}

// DescribePlugin returns what is shown of a connector.
func DescribePlugin(p *registry.Plugin) Plugin {
	return Plugin{Manifest: p.Manifest, SHA256: p.Digest, Size: p.Size, Path: p.Path}
}

func (a api) plugins(w http.ResponseWriter, _ *http.Request) {
	plugins := []Plugin{}
	for _, p := range a.host.Registry.Plugins() {
		plugins = append(plugins, DescribePlugin(p))
	}
	reply(w, map[string]any{"plugins": plugins})
}

func (a api) metrics(w http.ResponseWriter, _ *http.Request) {
	totals := a.host.Totals()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, m := range []struct {
		name, kind, help string
		value            int64
	}{
		{"sinkhost_streams", "gauge", "Open writer and coordinator streams.", int64(len(a.host.Streams()))},
		{"sinkhost_rows_total", "counter", "Rows received.", totals.Rows},
		{"sinkhost_checkpoints_total", "counter", "Checkpoints that writers answered.", totals.Checkpoints},
		{"sinkhost_commits_total", "counter", "Commits that coordinators answered.", totals.Commits},
		{"sinkhost_retries_total", "counter", "Attempts to heal a failure.", totals.Retries},
	} {
		_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s %[4]d\n", m.name, m.help, m.kind, m.value)
	}
}
