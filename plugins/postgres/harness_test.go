package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }

var modes = []abi.CommitMode{abi.Local, abi.Coordinated}

type (
	row = suite.Change
	raw = suite.Raw
)

var (
	ins, del, from, to  = suite.Insert, suite.Delete, suite.From, suite.To
	schemaOf, wantError = suite.Columns, suite.WantError
)

// fixture is a sink into table t of a database of its own.
type fixture struct {
	t testing.TB
	*pgserver.TestDatabase
	host        *sinktest.Host
	mode        abi.CommitMode
	writers     []*sinktest.Writer
	coordinator *sinktest.Coordinator
	epoch       uint64
}

func newFixture(t testing.TB, mode abi.CommitMode, setup string, schema batch.Schema) *fixture {
	t.Helper()
	return fixtureIn(t, pgserver.NewDatabase(t), mode, setup, schema)
}

func fixtureIn(t testing.TB, db *pgserver.TestDatabase, mode abi.CommitMode, setup string, schema batch.Schema) *fixture {
	t.Helper()
	db.Exec(setup)
	host := sinktest.New(t, factory{}, abi.Sink{Schema: schema, Properties: db.Properties("t")})
	return &fixture{t: t, TestDatabase: db, host: host, mode: mode, epoch: 1}
}

// inBothModes runs a test once for each commit mode.
func inBothModes(t *testing.T, setup string, schema batch.Schema, test func(*testing.T, *fixture)) {
	t.Helper()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, mode, setup, schema))
		})
	}
}

// set takes names and values in turn.
func (f *fixture) set(properties ...string) {
	f.host.Sink.Properties = maps.Clone(f.host.Sink.Properties)
	for i := 0; i < len(properties); i += 2 {
		f.host.Sink.Properties[properties[i]] = properties[i+1]
	}
}

// asRole makes the sink log in as a new role, which setup calls ROLE.
func (f *fixture) asRole(setup string) {
	f.t.Helper()
	role := f.Name + "_role"
	f.Exec("CREATE ROLE " + role + " LOGIN PASSWORD 'role-secret'; " + strings.NewReplacer("ROLE", role, "DBNAME", f.Name).Replace(setup))
	f.set("user", role, "password", "role-secret")
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) batch(rows ...row) *batch.Batch {
	f.t.Helper()
	return suite.Batch(f.t, f.host.Sink.Schema, rows...)
}

func (f *fixture) writer(i int) *sinktest.Writer {
	f.t.Helper()
	for len(f.writers) <= i {
		w, err := f.host.NewWriter(f.mode)
		f.must(err)
		f.writers = append(f.writers, w)
	}
	return f.writers[i]
}

func (f *fixture) coord() *sinktest.Coordinator {
	f.t.Helper()
	if f.coordinator == nil {
		var err error
		f.coordinator, err = f.host.NewCoordinator()
		f.must(err)
	}
	return f.coordinator
}

// reopen closes the writers and the coordinator, so that the next ones see changed properties.
func (f *fixture) reopen() {
	for _, w := range f.writers {
		f.must(w.Close())
	}
	if f.coordinator != nil {
		f.must(f.coordinator.Close())
	}
	f.writers, f.coordinator = nil, nil
}

// write hands one batch to a writer.
func (f *fixture) write(writer int, rows ...row) {
	f.t.Helper()
	f.must(f.writer(writer).Write(f.epoch, f.batch(rows...)))
}

// stage ends the epoch in every writer.
func (f *fixture) stage() (stages []abi.Stage) {
	f.t.Helper()
	for _, w := range f.writers {
		stage, err := w.Checkpoint(f.epoch)
		f.must(err)
		stages = append(stages, stage)
	}
	f.epoch++
	return stages
}

// checkpoint ends the epoch and commits it.
func (f *fixture) checkpoint() error {
	f.t.Helper()
	stages := f.stage()
	if f.mode == abi.Local {
		return nil
	}
	_, err := f.coord().Commit(f.epoch-1, stages...)
	return err
}

// try sends rows as one batch and one epoch.
func (f *fixture) try(rows ...row) error {
	f.t.Helper()
	if err := f.writer(0).Write(f.epoch, f.batch(rows...)); err != nil {
		f.reopen()
		return err
	}
	return f.checkpoint()
}

func (f *fixture) send(rows ...row) {
	f.t.Helper()
	f.must(f.try(rows...))
}

// want compares a query's rows, in any order.
func (f *fixture) want(query string, rows ...string) {
	f.t.Helper()
	got := f.Rows(query)
	slices.Sort(got)
	if rows = slices.Sorted(slices.Values(rows)); !slices.Equal(got, rows) {
		f.t.Fatalf("%s\n got %.2000q\nwant %.2000q", query, got, rows)
	}
}
