// Package admin is the HTTP API and the console, through which the operator, tenants and probes look at a host.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/operator"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// Config is what the API is made of.
type Config struct {
	Host      *sink.Host
	Pipelines *pipeline.Supervisor
	Ready     func() bool
	// Version and Engine are the host's.
	Version, Engine string
	// Address is the one that the operator gave, and Loopback says what it led to.
	Address  string
	Loopback bool
}

type api struct{ Config }

// route is a method and path that openapi.yaml describes.
type route struct {
	pattern string
	serve   func(*request) error
}

func (a api) routes() []route {
	routes := []route{
		{"GET /metrics", a.metrics},
		{"GET /v1/openapi.json", openAPI},
		{"GET /v1/status", a.status},
		{"GET /v1/plugins", a.plugins},
		{"POST /v1/plugins", a.push},
		{"POST /v1/plugins/{name}/rollback", a.rollback},
		{"DELETE /v1/plugins/{name}", a.remove},
		{"GET /v1/sinks", a.sinks},
		{"GET /v1/tenants", a.tenants},
		{"GET /v1/logs", a.logs},
		{"GET /v1/audit", a.audit},
		{"GET /v1/timelines", a.timelines},
		{"GET /v1/timelines/{id}", a.onSink(history)},
		{"GET /v1/timelines/{id}/dead-letters", a.onSink(export)},
		{"POST /v1/timelines/{id}/skip", a.onOrder(skip)},
		{"POST /v1/timelines/{id}/forget", a.onOrder(forget)},
		{"POST /v1/timelines/{id}/dead-letters/feed", a.onOrder(feed)},
		{"POST /v1/timelines/{id}/dead-letters/discard", a.onOrder(discard)},
		{"GET /v1/pipelines", a.pipelines},
		{"POST /v1/pipelines", a.apply},
		{"GET /v1/pipelines/{name}", a.pipeline},
	}
	for _, verb := range pipeline.Verbs {
		routes = append(routes, route{"POST /v1/pipelines/{name}/" + string(verb), a.orderPipeline(verb)})
	}
	return routes
}

// NewServer returns the API's server.
func NewServer(config Config) *http.Server {
	a, mux := api{config}, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !a.Ready() {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	a.serveConsole(mux)
	for _, r := range a.routes() {
		mux.Handle(r.pattern, a.guard(r.serve))
	}
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(config.Host.Log.Handler(), slog.LevelDebug), // any stranger can fail a handshake
	}
}

func reply(w http.ResponseWriter, body any) error {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // fails only when the client has gone
	return nil
}

var errNotFound = errors.New("not found")

// partial is the error of an order that has had some effect.
type partial struct {
	error
	outcome Outcome
}

func (p partial) Unwrap() error { return p.error }

func fail(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	switch kind := abi.KindOf(err); {
	case errors.Is(err, tenant.ErrUnauthenticated):
		w.Header().Set("WWW-Authenticate", "Bearer")
		code = http.StatusUnauthorized
	case errors.Is(err, operator.ErrNoSink) || errors.Is(err, registry.ErrUnknown) || errors.Is(err, pipeline.ErrUnknown) || errors.Is(err, errNotFound):
		code = http.StatusNotFound
	case kind == abi.InvalidConfig || kind == abi.BadData:
		code = http.StatusBadRequest
	case kind == abi.Denied:
		code = http.StatusForbidden
	case kind == abi.TargetMismatch || kind == abi.Fenced:
		code = http.StatusConflict
	case kind == abi.Exhausted:
		code = http.StatusTooManyRequests
	case kind == abi.Retryable || kind == abi.OutcomeUnknown:
		code = http.StatusServiceUnavailable
	}
	done, _ := errors.AsType[partial](err)
	done.outcome.Error = err.Error()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = reply(w, done.outcome)
}
