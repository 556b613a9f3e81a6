// Package sinktest drives a natively built connector the way the host would, for `go test` and a
// debugger. There is no sandbox: every address and folder is reachable.
package sinktest

import (
	"context"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/sdk"
)

// Host stands in for sinkhost, for one sink. What it opens is closed when the test ends.
type Host struct {
	// Sink may be changed between calls. Its properties are given as a user would write them.
	Sink abi.Sink
	// SetAside makes sdk.Reject succeed, as on_error = dead-letter does.
	SetAside bool

	t        testing.TB
	factory  sdk.Factory
	manifest *abi.Manifest

	mu         sync.Mutex
	generation uint64
	rejected   []Rejected
}

// Rejected is a row that the connector reported through sdk.Reject while SetAside was on.
type Rejected struct {
	Values         []any
	Column, Reason string
}

// New returns a host for the factory, whose connector.yaml is in the test's folder. The sink gets a
// new timeline if it has none. Its type defaults to upsert with a key, otherwise to append-only.
func New(t testing.TB, factory sdk.Factory, sink abi.Sink) *Host {
	t.Helper()
	m, err := manifest.Load(manifest.FileName)
	if err != nil {
		t.Fatal(err)
	}
	if err := sink.Schema.Validate(); err != nil {
		t.Fatal(err)
	}
	if sink.Timeline == "" {
		sink.Timeline = randomid.New()
	}
	if sink.Type == "" {
		if sink.Type = abi.AppendOnly; len(sink.Schema.Key) > 0 {
			sink.Type = abi.Upsert
		}
	}
	return &Host{Sink: sink, t: t, factory: factory, manifest: m}
}

// Validate checks the properties against the manifest and calls the factory's Validate.
func (h *Host) Validate() error {
	sink, err := h.resolve("")
	if err != nil {
		return err
	}
	sink.Timeline = ""
	return h.factory.Validate(h.context(), sink)
}

// Describe calls the factory's, and returns nothing if that is no sdk.Describer.
func (h *Host) Describe() (abi.Described, error) {
	sink, err := h.resolve("")
	describer, ok := h.factory.(sdk.Describer)
	if err != nil || !ok {
		return abi.Described{}, err
	}
	sink.Timeline, sink.Schema = "", batch.Schema{}
	return describer.Describe(h.context(), sink)
}

// Rejected returns the rows set aside so far.
func (h *Host) Rejected() []Rejected {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]Rejected(nil), h.rejected...)
}

func (h *Host) resolve(role abi.Role) (*sdk.Sink, error) {
	sink := &sdk.Sink{Sink: h.Sink}
	var err error
	sink.Role = role
	sink.Properties, err = manifest.Resolve(h.manifest.Properties, h.Sink.Properties, manifest.AnyFile{})
	return sink, err
}

func (h *Host) context() context.Context {
	return badrow.WithHandler(h.t.Context(), func(row badrow.Row) error {
		if !h.SetAside {
			return row.Err()
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.rejected = append(h.rejected, Rejected{Values: row.Values(), Column: row.Column, Reason: row.Reason})
		return nil
	})
}

// closer returns a function that calls release once, at the latest when the test ends.
func (h *Host) closer(release func() error) func() error {
	once := sync.OnceValue(release)
	h.t.Cleanup(func() { _ = once() })
	return once
}
