// Package suite is what every bundled connector must pass, against its real server or a folder and on each
// engine: the conformance kit, and what needs the real binary or a hand on the server. A connector's tests describe
// their server as a Target and call Run, and if they commit files, Kills. They can also use the package's row
// builders for tests of their own.
package suite

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// Target is a connector and its server.
type Target struct {
	// Connector is its folder in the checkout.
	Connector string
	// Addresses are all that the connector is to reach.
	Addresses []string
	// Dir is a folder to grant. A target that has no Addresses lies in it, and needs no Logins, Crash or Start.
	Dir string
	// Create makes an empty table, topic, index or prefix of keys. For Run, which counts the writes that reach the
	// connector, all its rows must fall into one bucket.
	Create func(t *testing.T, table Table) Place
	// Awkward is a name for one, with as many odd characters as the target allows. A number is added to it.
	Awkward string
	// Types has, by its name, what becomes of each of the kit's samples: fmt.Sprint of the value that Place.Rows
	// finds, or Refused. If all samples of a kind are refused, Create gets that kind in a table of its own,
	// for which it takes any column, and the connector may refuse the sink as a whole.
	Types map[string]string
	// NotInKeys are the kinds that Create cannot make a key of, although it can make a column.
	NotInKeys []batch.Kind
	// MergesEqualRows says that even an append-only sink's rows are kept by their first column.
	MergesEqualRows bool
	// InOrderOfArrival says that a commit cannot put one writer's deletes before another's upserts.
	InOrderOfArrival bool
	// Gradual says that a commit's rows appear bit by bit, so that a kill can leave some of them visible.
	Gradual bool
	// SecondStore says that another target has this connector pass the kit on every engine, so the quick kit takes only the first.
	SecondStore bool
	// Logins must have the names "password", "wrong password", "TLS" and "unknown CA", and may have more.
	Logins []Login
	// Crash kills the server, and Start starts it again with the same data and addresses.
	Crash func()
	Start func() error
}

// Table is what Create is to make room for. Without a key, its sink is append-only and its first
// column is an integer.
type Table struct {
	Name   string
	Schema batch.Schema
}

// Place is where one sink's rows go.
type Place struct {
	// Properties are the connector's own.
	Properties map[string]string
	// Rows returns, in any order, what a reader of the target finds now: for a keyed table, the last of each
	// key. A row has a value for each column, which is nil for NULL, and is compared as fmt.Sprint spells it.
	// For numbers and varchar that must give what was sent.
	Rows func() [][]any
	// Litter, if set, names what is staged and was neither published nor removed. Kills waits until it is gone.
	Litter func() []string
}

// Login is a way to connect.
type Login struct {
	Name string
	// Set has NAME=VALUE pairs that replace a Place's properties. A pair without a value removes one.
	Set []string
	// Refused is the status that it must fail with, if it must, and Words are in that message.
	Refused codes.Code
	Words   []string
}

// run is the suite on one engine.
type run struct {
	*Target
	manifest *abi.Manifest
	engine   string
	host     *rig.Host
}

// Run runs the suite. It kills the server, so the test must not be parallel.
func Run(t *testing.T, target Target) {
	t.Run("kit", func(t *testing.T) { Conform(t, target) })
	var runs []*run
	for _, engine := range sandbox.Engines() {
		r := newRun(t, target, engine)
		runs = append(runs, r)
		t.Run(engine, func(t *testing.T) {
			if r.remote() {
				t.Run("logins", r.logins)
			}
			for _, mode := range r.modes() {
				t.Run(string(mode)+"/host killed", func(t *testing.T) { r.hostKilled(t, mode) })
			}
		})
	}
	t.Run("not granted", runs[0].notGranted)
	t.Run("pipeline", runs[0].pipeline)
	if runs[0].remote() {
		t.Run("target restarted", func(t *testing.T) { targetRestarted(t, runs) })
	}
}

func newRun(t *testing.T, target Target, engine string) *run {
	t.Helper()
	m, err := manifest.Load(filepath.Join(built.Root(), target.Connector, manifest.FileName))
	rig.Must(t, err)
	r := &run{Target: &target, manifest: m, engine: engine}
	r.host = r.startHost(t, target.Dir, target.Addresses)
	return r
}

func (r *run) remote() bool { return len(r.Addresses) > 0 }

func (r *run) startHost(t *testing.T, dir string, granted []string) *rig.Host {
	t.Helper()
	args := []string{"--engine", r.engine}
	for _, address := range granted {
		args = append(args, "--allow-net", address)
	}
	return rig.Start(t, rig.Options{Connectors: []string{r.Connector}, Build: []string{"-tags=faults"}, Args: args, Dir: dir})
}

func (r *run) modes() []abi.CommitMode {
	if r.manifest.Guarantee == abi.ExactlyOnce {
		return []abi.CommitMode{abi.Local, abi.Coordinated}
	}
	return []abi.CommitMode{abi.Local}
}

// anyMode is for the cases that do not depend on one.
func (r *run) anyMode() abi.CommitMode { return r.modes()[0] }

var serial atomic.Uint32

func (target *Target) create(t *testing.T, name string, schema batch.Schema) Place {
	t.Helper()
	return target.Create(t, Table{Name: fmt.Sprint(name, serial.Add(1)), Schema: schema})
}

// with returns a copy of properties with NAME=VALUE pairs, of which those without a value are removed.
func with(properties map[string]string, pairs ...string) map[string]string {
	changed := rig.With(maps.Clone(properties), pairs...)
	maps.DeleteFunc(changed, func(name, _ string) bool { return slices.Contains(pairs, name+"=") })
	return changed
}
