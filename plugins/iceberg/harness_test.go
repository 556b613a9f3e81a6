package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/icebergjava"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	sharedS3 = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}
	// javaS3 is what the Java library reaches S3 with.
	javaS3     atomic.Pointer[s3server.Server]
	sharedJava = daemon.Shared[*icebergjava.Server]{Launch: func() (*icebergjava.Server, error) { return icebergjava.Launch(javaS3.Load().Properties()) }}
)

func TestMain(m *testing.M) { os.Exit(sharedS3.Main(func() int { return sharedJava.Main(m.Run) })) }

func java(t testing.TB) *icebergjava.Server {
	t.Helper()
	javaS3.Store(sharedS3.Get(t))
	return sharedJava.Get(t)
}

const python = readers.Script("testdata/read.py")

var ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

type change = suite.Change

// site is where a table is, or is to be made.
type site struct {
	icebergjava.Table
	properties map[string]string
}

// siting returns a new one, for a table of that name.
type siting func(t testing.TB, name string) site

func stored(t testing.TB, warehouse, name string) site {
	return site{icebergjava.Table{Server: java(t), Name: warehouse + "/shop/" + name}, map[string]string{
		"warehouse.path": warehouse, "catalog.type": "storage", "database.name": "shop", "table.name": name, "create_table_if_not_exists": "true",
	}}
}

func inFolder(t testing.TB, name string) site { return stored(t, t.TempDir(), name) }

func onS3(t testing.TB, name string) site {
	s := stored(t, s3server.NewFolder(), name)
	maps.Copy(s.properties, sharedS3.Get(t).Properties())
	return s
}

var namespaces atomic.Int32

func inREST(t testing.TB, name string) site {
	server, namespace := java(t), fmt.Sprint("shop", namespaces.Add(1))
	return site{icebergjava.Table{Server: server, Name: namespace + "." + name}, map[string]string{
		"catalog.type": "rest", "catalog.uri": server.URL(), "database.name": namespace, "table.name": name, "create_table_if_not_exists": "true",
	}}
}

func inRESTOnS3(t testing.TB, name string) site {
	s := inREST(t, name)
	s.Post(t, "/v1/namespaces", map[string]any{"namespace": []string{s.properties["database.name"]}, "properties": map[string]string{"folder": s3server.NewFolder()}}, nil)
	maps.Copy(s.properties, sharedS3.Get(t).Properties())
	return s
}

// inBothCatalogs runs a test on tables in folders, which Java can also write to.
func inBothCatalogs(t *testing.T, test func(*testing.T, siting)) {
	t.Run("storage", func(t *testing.T) { test(t, inFolder) })
	t.Run("rest", func(t *testing.T) { test(t, inREST) })
}

// all returns the locations of the files below a folder.
func all(t testing.TB, folder string) (files []string) {
	t.Helper()
	if strings.HasPrefix(folder, "s3://") {
		return sharedS3.Get(t).List(t, folder+"/")
	}
	_ = filepath.WalkDir(strings.TrimPrefix(folder, "file://"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".crc") {
			files = append(files, name)
		}
		return nil
	})
	return files
}

// litter returns the files in the table's data folder that its current snapshot does not name.
func (s site) litter(t testing.TB) []string {
	t.Helper()
	state, live := s.Inspect(t), map[string]bool{}
	for _, f := range state.Files {
		live[path.Base(f.Path)] = true
	}
	return slices.DeleteFunc(all(t, state.Location+"/data"), func(name string) bool { return live[path.Base(name)] })
}

// sink runs natively.
type sink struct {
	*sinktest.Host
	site
	t           testing.TB
	faults      *faults
	epoch       uint64
	writer      *sinktest.Writer
	coordinator *sinktest.Coordinator
}

func newSink(t testing.TB, at siting, columns string, properties ...string) *sink {
	t.Helper()
	return sinkAt(t, at(t, "orders"), suite.Columns(columns), properties...)
}

func sinkAt(t testing.TB, at site, schema batch.Schema, properties ...string) *sink {
	t.Helper()
	s := &sink{site: at, t: t, faults: &faults{}}
	s.Host = sinktest.New(t, factory{around: s.faults.around}, abi.Sink{Database: "dev", Name: "out", Schema: schema, Properties: rig.With(maps.Clone(at.properties), properties...)})
	return s
}

func (s *sink) newWriter(mode abi.CommitMode) *sinktest.Writer {
	s.t.Helper()
	w, err := s.NewWriter(mode)
	rig.Must(s.t, err)
	return w
}

func (s *sink) newCoordinator() *sinktest.Coordinator {
	s.t.Helper()
	c, err := s.NewCoordinator()
	rig.Must(s.t, err)
	return c
}

// through has a writer take the batches as its share of the current epoch.
func (s *sink) through(w *sinktest.Writer, batches ...[]change) (abi.Stage, error) {
	for _, changes := range batches {
		if err := w.Write(s.epoch, suite.Batch(s.t, s.Sink.Schema, changes...)); err != nil {
			return abi.Stage{}, err
		}
	}
	return w.Checkpoint(s.epoch)
}

// stage makes the next epoch, of one batch.
func (s *sink) stage(changes ...change) abi.Stage {
	s.t.Helper()
	if s.epoch++; s.writer == nil {
		s.writer = s.newWriter(abi.Coordinated)
	}
	staged, err := s.through(s.writer, changes)
	rig.Must(s.t, err)
	return staged
}

// commit takes the epoch of the last stage.
func (s *sink) commit(stages ...abi.Stage) error {
	if s.coordinator == nil {
		s.coordinator = s.newCoordinator()
	}
	_, err := s.coordinator.Commit(stages[len(stages)-1].Epoch, stages...)
	return err
}

func (s *sink) send(changes ...change) {
	s.t.Helper()
	rig.Must(s.t, s.commit(s.stage(changes...)))
}

// restart has the next epoch open new instances.
func (s *sink) restart() { s.writer, s.coordinator = nil, nil }

func valuesOf(changes []change) (rows [][]any) {
	for _, c := range changes {
		rows = append(rows, c.Values)
	}
	return rows
}

// want reads the table with Java.
func (s *sink) want(rows ...change) {
	s.t.Helper()
	suite.WantRows(s.t, s.Rows(s.t), valuesOf(rows)...)
}

func (s *sink) wantNoLitter() {
	s.t.Helper()
	if litter := s.litter(s.t); len(litter) > 0 {
		s.t.Fatal("left behind:", litter)
	}
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %v\nwant %v", got, want)
	}
}
