package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

var shared = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

const script readers.Script = "testdata/read.py"

const oneBucket = "hoodie.bucket.index.num.buckets=1"

// lake is a table as other programs see it.
type lake struct {
	t    *testing.T
	path string
	// s3 is nil for a folder.
	s3 map[string]string
}

func inFolder(t *testing.T) lake { return lake{t: t, path: filepath.Join(t.TempDir(), "orders")} }

func onS3(t *testing.T) lake {
	return lake{t: t, path: s3server.NewFolder() + "/orders", s3: shared.Get(t).Properties()}
}

func (l lake) properties(pairs ...string) map[string]string {
	properties := map[string]string{"path": l.path}
	maps.Copy(properties, l.s3)
	return rig.With(properties, pairs...)
}

func ask[T any](l lake, function string, args ...any) (result T) {
	l.t.Helper()
	script.Call(l.t, &result, function, append([]any{l.path, l.s3}, args...)...)
	return result
}

func names(columns []batch.Field) (stored []string) {
	for _, c := range columns {
		stored = append(stored, schema.Name(c.Name))
	}
	return stored
}

// commit is what tests look at of an instant.
type commit struct {
	Time  string
	Extra map[string]string `json:"extraMetadata"`
	Stats map[string][]struct {
		Path                                    string
		NumInserts, NumUpdateWrites, NumDeletes int
	} `json:"partitionToWriteStats"`
}

func (l lake) commits() []commit { return ask[[]commit](l, "commits") }
func (l lake) files() []string   { return ask[[]string](l, "files") }
func (l lake) litter() []string  { return ask[[]string](l, "litter") }

// sink is the connector, built natively, with a writer and a coordinator that are opened on first use.
type sink struct {
	lake
	*sinktest.Host
	mode  abi.CommitMode
	epoch uint64

	own  *sinktest.Writer
	boss *sinktest.Coordinator
}

func (l lake) sink(mode abi.CommitMode, columns string, pairs ...string) *sink {
	return l.sinkOf(factory{}, mode, suite.Columns(columns), pairs...)
}

func (l lake) sinkOf(f factory, mode abi.CommitMode, columns batch.Schema, pairs ...string) *sink {
	return &sink{lake: l, mode: mode, Host: sinktest.New(l.t, f, abi.Sink{Name: "orders", Schema: columns, Properties: l.properties(pairs...)})}
}

func (s *sink) newWriter() *sinktest.Writer {
	s.t.Helper()
	w, err := s.NewWriter(s.mode)
	rig.Must(s.t, err)
	return w
}

func (s *sink) writer() *sinktest.Writer {
	s.t.Helper()
	if s.own == nil {
		s.own = s.newWriter()
	}
	return s.own
}

func (s *sink) coordinator() *sinktest.Coordinator {
	s.t.Helper()
	if s.boss == nil {
		var err error
		s.boss, err = s.NewCoordinator()
		rig.Must(s.t, err)
	}
	return s.boss
}

func (s *sink) tryStage(w *sinktest.Writer, epoch uint64, changes ...suite.Change) (abi.Stage, error) {
	if err := w.Write(epoch, suite.Batch(s.t, s.Sink.Schema, changes...)); err != nil {
		return abi.Stage{}, err
	}
	return w.Checkpoint(epoch)
}

// stage makes the next epoch of the changes.
func (s *sink) stage(changes ...suite.Change) abi.Stage {
	s.t.Helper()
	s.epoch++
	staged, err := s.tryStage(s.writer(), s.epoch, changes...)
	rig.Must(s.t, err)
	return staged
}

// tryCommit commits at the epoch of the last stage.
func (s *sink) tryCommit(stages ...abi.Stage) (err error) {
	if s.mode == abi.Coordinated {
		_, err = s.coordinator().Commit(stages[len(stages)-1].Epoch, stages...)
	}
	return err
}

func (s *sink) commit(stages ...abi.Stage) {
	s.t.Helper()
	rig.Must(s.t, s.tryCommit(stages...))
}

func (s *sink) send(changes ...suite.Change) {
	s.t.Helper()
	s.commit(s.stage(changes...))
}

func (s *sink) rows() [][]any { return ask[[][]any](s.lake, "rows", names(s.Sink.Schema.Columns)) }

func (s *sink) want(rows ...[]any) {
	s.t.Helper()
	suite.WantRows(s.t, s.rows(), rows...)
}

// wantSound also checks the files, and that nothing is left beside them.
func (s *sink) wantSound(rows ...[]any) {
	s.t.Helper()
	s.want(rows...)
	ask[any](s.lake, "audit")
	if litter := s.litter(); len(litter) > 0 {
		s.t.Fatal("left behind:", litter)
	}
}

func row(values ...any) []any { return values }

func inBothModes(t *testing.T, test func(t *testing.T, mode abi.CommitMode)) {
	for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

func lines(rows [][]any) (sorted []string) {
	for _, values := range rows {
		sorted = append(sorted, fmt.Sprintln(values...))
	}
	slices.Sort(sorted)
	return sorted
}
