package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/cassandraserver"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var shared = daemon.Shared[*cassandraserver.Server]{Launch: func() (*cassandraserver.Server, error) { return cassandraserver.Launch() }}

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

var (
	ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

	serial atomic.Int64
)

// fixture is a sink with a table of its own, for which @ stands in CQL.
type fixture struct {
	*sinktest.Host
	t      *testing.T
	server *cassandraserver.Server
	table  string
	writer *sinktest.Writer
}

// newFixture takes the table's columns in CQL, and the sink's as suite.Columns does.
func newFixture(t *testing.T, definition, columns string, properties ...string) *fixture {
	f := &fixture{t: t, server: shared.Get(t), table: fmt.Sprint("test", serial.Add(1))}
	f.Host = sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(columns), Properties: rig.With(f.server.Properties(f.table), properties...)})
	f.do("CREATE TABLE @ (" + definition + ")")
	return f
}

// set changes properties for the next writer, and removes those without a value.
func (f *fixture) set(properties ...string) {
	f.Sink.Properties, f.writer = rig.With(f.Sink.Properties, properties...), nil
	maps.DeleteFunc(f.Sink.Properties, func(_, value string) bool { return value == "" })
}

// add gives the next writer's rows another column.
func (f *fixture) add(name string, t batch.Type) {
	f.Sink.Schema.Columns, f.writer = append(f.Sink.Schema.Columns, batch.Field{Name: name, Type: t}), nil
}

func (f *fixture) spell(text string) string {
	return strings.ReplaceAll(text, "@", cassandraserver.Keyspace+"."+f.table)
}

func (f *fixture) do(text string) {
	f.t.Helper()
	rig.Must(f.t, f.server.Session.Query(f.spell(text)).Exec())
}

func (f *fixture) open() (err error) {
	if f.writer == nil {
		f.writer, err = f.NewWriter(abi.Local)
	}
	return err
}

// try delivers an epoch of one batch. After a failure, the next has a new writer.
func (f *fixture) try(changes ...suite.Change) error {
	if err := f.open(); err != nil {
		return err
	}
	err := f.writer.Write(1, suite.Batch(f.t, f.Sink.Schema, changes...))
	if err != nil {
		f.writer = nil
		return err
	}
	_, err = f.writer.Checkpoint(1)
	return err
}

func (f *fixture) send(changes ...suite.Change) {
	f.t.Helper()
	rig.Must(f.t, f.try(changes...))
}

// texts returns the one column of a query's rows.
func texts(t *testing.T, server *cassandraserver.Server, query string) (found []string) {
	t.Helper()
	rows := server.Session.Query(query).Iter()
	for text := ""; rows.Scan(&text); {
		found = append(found, text)
	}
	rig.Must(t, rows.Close())
	return found
}

// want compares columns as the server spells them in JSON, in any order of rows.
func (f *fixture) want(columns string, rows ...string) {
	f.t.Helper()
	got := texts(f.t, f.server, f.spell("SELECT JSON "+columns+" FROM @"))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(rows))) {
		f.t.Fatalf("the rows are\n%.2000s\nand should be\n%.2000s", strings.Join(got, "\n"), strings.Join(rows, "\n"))
	}
}

func (f *fixture) wantCount(n int) {
	f.t.Helper()
	f.want("count(*) AS n", fmt.Sprintf(`{"n": %d}`, n))
}
