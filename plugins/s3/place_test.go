package main

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	must   = rig.Must
	shared = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}
	ids    = suite.Columns("id int32")
)

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

// place is a folder of its own in the test server's bucket.
type place struct {
	*s3server.Server
	t        *testing.T
	location string
}

func newPlace(t *testing.T, name string) place {
	return place{Server: shared.Get(t), t: t, location: s3server.NewFolder() + "/" + name + "/"}
}

func (p place) properties(more ...string) map[string]string {
	bucket, path, _ := strings.Cut(strings.TrimPrefix(p.location, "s3://"), "/")
	return rig.With(p.Properties(), append([]string{"s3.bucket_name=" + bucket, "s3.path=" + path}, more...)...)
}

func (p place) host(properties ...string) *sinktest.Host {
	return sinktest.New(p.t, connector{}, abi.Sink{Schema: ids, Properties: p.properties(properties...)})
}

func (p place) hidden() []string { return p.List(p.t, p.location+stagingFolder+"/") }

func (p place) files() (files []string) {
	for _, location := range p.List(p.t, p.location) {
		if !strings.HasPrefix(location, p.location+stagingFolder+"/") {
			files = append(files, location)
		}
	}
	return files
}

func (p place) uploads() []string { return slices.Sorted(maps.Values(p.Uploads(p.t, p.location))) }

func (p place) litter() []string { return append(p.hidden(), p.uploads()...) }

// layout returns the ids in each JSON file, in order of name.
func (p place) layout() (files []string) {
	for _, location := range p.files() {
		files = append(files, strings.TrimSpace(strings.NewReplacer(`{"id":`, "", "}\n", " ").Replace(string(p.Get(p.t, location)))))
	}
	return files
}

func rows(t *testing.T, from, to int) *batch.Batch {
	b := batch.NewBuilder(&ids)
	for id := from; id <= to; id++ {
		must(t, b.Append(batch.Insert, id))
	}
	return b.Batch()
}

func tryStage(h *sinktest.Host, mode abi.CommitMode, epoch uint64, rows *batch.Batch) (abi.Stage, error) {
	w, err := h.NewWriter(mode)
	if err != nil {
		return abi.Stage{}, err
	}
	defer w.Close()
	if err := w.Write(epoch, rows); err != nil {
		return abi.Stage{}, err
	}
	return w.Checkpoint(epoch)
}

func staging(t *testing.T, h *sinktest.Host, epoch uint64, from, to int) abi.Stage {
	t.Helper()
	s, err := tryStage(h, abi.Coordinated, epoch, rows(t, from, to))
	must(t, err)
	return s
}

func newCoordinator(t *testing.T, h *sinktest.Host) *sinktest.Coordinator {
	c, err := h.NewCoordinator()
	must(t, err)
	return c
}

func commit(c *sinktest.Coordinator, epoch uint64, stages ...abi.Stage) error {
	_, err := c.Commit(epoch, stages...)
	return err
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}
