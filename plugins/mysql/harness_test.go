package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/mysqlserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// The server's defaults are the worst that the connector must override, and its packets are small.
var shared = daemon.Shared[*mysqlserver.Server]{Launch: func() (*mysqlserver.Server, error) {
	return mysqlserver.Launch("--sql-mode=", "--default-time-zone=+05:00", "--character-set-server=latin1", "--max-allowed-packet=1M", "--local-infile=1")
}}

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

var (
	ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To
	tables             atomic.Int32
)

type change = suite.Change

// table is a sink and the table of its own that it writes to.
type table struct {
	*sinktest.Host
	t      *testing.T
	server *mysqlserver.Server
	name   string
	epoch  uint64

	coordinator *sinktest.Coordinator
}

// newTable makes the table, unless definition is empty. In it and in all other SQL, $t is the table.
func newTable(t *testing.T, definition, columns string, properties ...string) *table {
	t.Helper()
	tb := &table{t: t, server: shared.Get(t), name: fmt.Sprint("native", tables.Add(1))}
	tb.Host = sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(columns), Properties: rig.With(tb.server.Properties(tb.name), properties...)})
	if definition != "" {
		tb.exec("CREATE TABLE $t " + definition)
	}
	return tb
}

func (tb *table) exec(sql string) {
	tb.t.Helper()
	_, err := tb.server.DB.Exec(strings.ReplaceAll(sql, "$t", tb.name))
	rig.Must(tb.t, err)
}

// query returns each value as text, or nil.
func query(t *testing.T, server *mysqlserver.Server, sql string) (all [][]any) {
	t.Helper()
	rows, err := server.DB.Query(sql)
	rig.Must(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	rig.Must(t, err)
	for rows.Next() {
		row, into := make([]any, len(names)), make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		rig.Must(t, rows.Scan(into...))
		for i, value := range row {
			if bytes, ok := value.([]byte); ok {
				row[i] = string(bytes)
			}
		}
		all = append(all, row)
	}
	rig.Must(t, rows.Err())
	return all
}

func (tb *table) query(sql string) [][]any {
	tb.t.Helper()
	return query(tb.t, tb.server, strings.ReplaceAll(sql, "$t", tb.name))
}

func (tb *table) value(sql string) string {
	tb.t.Helper()
	return fmt.Sprint(tb.query(sql)[0][0])
}

// want compares the whole table with the values of the changes.
func (tb *table) want(rows ...change) {
	tb.t.Helper()
	var values [][]any
	for _, row := range rows {
		values = append(values, row.Values)
	}
	suite.WantRows(tb.t, tb.query("SELECT * FROM "+session.Quote(tb.name)), values...)
}

func (tb *table) wantStaged(parts string) {
	tb.t.Helper()
	if got := tb.value("SELECT COUNT(*) FROM _sinkhost_staged WHERE timeline = '" + tb.Sink.Timeline + "'"); got != parts {
		tb.t.Fatalf("%s parts are staged, want %s", got, parts)
	}
}

// wantRejected takes the first value and the column of each row that was set aside, as in "7 code".
func (tb *table) wantRejected(want ...string) {
	tb.t.Helper()
	var got []string
	for _, row := range tb.Rejected() {
		got = append(got, strings.TrimSpace(fmt.Sprint(row.Values[0], " ", row.Column)))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		tb.t.Fatalf("set aside %q, want %q: %v", got, want, tb.Rejected())
	}
}

func (tb *table) writer(mode abi.CommitMode) *sinktest.Writer {
	tb.t.Helper()
	w, err := tb.NewWriter(mode)
	rig.Must(tb.t, err)
	return w
}

func (tb *table) newCoordinator() *sinktest.Coordinator {
	tb.t.Helper()
	c, err := tb.NewCoordinator()
	rig.Must(tb.t, err)
	return c
}

// tryStage sends the batches through a writer of their own.
func (tb *table) tryStage(mode abi.CommitMode, epoch uint64, batches ...[]change) (abi.Stage, error) {
	w, err := tb.NewWriter(mode)
	if err != nil {
		return abi.Stage{}, err
	}
	defer w.Close()
	for _, changes := range batches {
		if err := w.Write(epoch, suite.Batch(tb.t, tb.Sink.Schema, changes...)); err != nil {
			return abi.Stage{}, err
		}
	}
	return w.Checkpoint(epoch)
}

func (tb *table) stage(epoch uint64, changes ...change) abi.Stage {
	tb.t.Helper()
	stage, err := tb.tryStage(abi.Coordinated, epoch, changes)
	rig.Must(tb.t, err)
	return stage
}

func (tb *table) commit(stages ...abi.Stage) error {
	if tb.coordinator == nil {
		tb.coordinator = tb.newCoordinator()
	}
	tb.epoch = max(tb.epoch, stages[len(stages)-1].Epoch)
	_, err := tb.coordinator.Commit(tb.epoch, stages...)
	return err
}

// try delivers the changes as the next epoch.
func (tb *table) try(mode abi.CommitMode, changes ...change) error {
	tb.epoch++
	stage, err := tb.tryStage(mode, tb.epoch, changes)
	if err != nil || mode == abi.Local {
		return err
	}
	return tb.commit(stage)
}

func (tb *table) send(mode abi.CommitMode, changes ...change) {
	tb.t.Helper()
	rig.Must(tb.t, tb.try(mode, changes...))
}

func inBothModes(t *testing.T, test func(t *testing.T, mode abi.CommitMode)) {
	for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}
