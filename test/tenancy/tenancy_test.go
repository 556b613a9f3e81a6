// Package tenancy tests, on the real binary, how connectors are replaced and how tenants share a host.
package tenancy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }

var (
	must  = rig.Must
	notes = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("note", batch.Varchar)}}
)

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", words)
	}
	rig.WantWords(t, err.Error(), words...)
}

func onEachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) { test(t, engine) })
	}
}

func rowsOf(from, count int) *batch.Batch {
	b := batch.NewBuilder(&notes)
	for id := from; id < from+count; id++ {
		if err := b.Append(batch.Insert, id, "note"); err != nil {
			panic(err)
		}
	}
	return b.Batch()
}

func tryEpoch(w *client.Writer, number uint64, rows *batch.Batch) error {
	err := w.Write(number, rows)
	if err == nil {
		_, err = w.Checkpoint(number)
	}
	return err
}

// job is a client of one sink, whose rows have the ids from 0 up.
type job struct {
	t           *testing.T
	dir         string
	writers     []*client.Writer
	coordinator *client.Coordinator
	epoch       uint64
	sent        int
	staged      []client.Metadata
}

func openJob(t *testing.T, c *client.Client, sink client.Sink, dir string, writers int) *job {
	t.Helper()
	j := &job{t: t, dir: dir}
	j.open(c, sink, writers)
	return j
}

func (j *job) open(c *client.Client, sink client.Sink, writers int) {
	j.t.Helper()
	var err error
	if j.writers = nil; sink.Properties["commit.mode"] == "coordinated" {
		j.coordinator, err = c.OpenCoordinator(j.t.Context(), sink)
		must(j.t, err)
	}
	for range writers {
		w, err := c.OpenWriter(j.t.Context(), sink)
		must(j.t, err)
		j.writers = append(j.writers, w)
	}
}

// tryStage runs an epoch up to its checkpoint, with two chunks for each writer.
func (j *job) tryStage() error {
	j.epoch++
	for _, w := range slices.Concat(j.writers, j.writers) {
		if err := w.Write(j.epoch, rowsOf(j.sent, 20)); err != nil {
			return err
		}
		j.sent += 20
	}
	for _, w := range j.writers {
		metadata, err := w.Checkpoint(j.epoch)
		if j.staged = append(j.staged, metadata); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) tryCommit() (err error) {
	if j.coordinator != nil {
		err = j.coordinator.Commit(j.epoch, j.staged...)
	}
	j.staged = nil
	return err
}

func (j *job) stage() {
	j.t.Helper()
	must(j.t, j.tryStage())
}

func (j *job) step() {
	j.t.Helper()
	j.stage()
	must(j.t, j.tryCommit())
}

// check fails unless each row that was sent is visible once, and nothing is staged.
func (j *job) check() {
	j.t.Helper()
	seen := make([]int, j.sent)
	for _, line := range rig.Lines(j.t, j.dir) {
		var row struct{ ID int }
		must(j.t, json.Unmarshal([]byte(line), &row))
		seen[row.ID]++
	}
	if id := slices.IndexFunc(seen, func(n int) bool { return n != 1 }); id >= 0 {
		j.t.Fatalf("row %d of %d is there %d times", id, j.sent, seen[id])
	}
	if _, staging := rig.Files(j.t, j.dir); len(staging) > 0 {
		j.t.Fatalf("staging holds %v", staging)
	}
}

// api is a client of the admin API that fails the test.
type api struct {
	remote.Client
	t *testing.T
}

func apiOf(t *testing.T, h *rig.Host, token string) api {
	return api{remote.Client{Address: h.Admin, Token: token}, t}
}

func (a api) tryPush(wasm []byte) error {
	_, err := a.ChangePlugins(context.Background(), http.MethodPost, "", wasm)
	return err
}

func (a api) push(wasm []byte) (digest string) {
	a.t.Helper()
	must(a.t, a.tryPush(wasm))
	return sandbox.Digest(wasm)
}

func (a api) text(path string) string {
	a.t.Helper()
	var body bytes.Buffer
	must(a.t, a.Copy(a.t.Context(), path, &body))
	return body.String()
}

// running returns the versions that the writers of a sink run.
func (a api) running(name string) (versions []string) {
	a.t.Helper()
	var all admin.Sinks
	must(a.t, a.Get(a.t.Context(), "/v1/sinks", &all))
	for _, s := range all.Sinks {
		for _, w := range s.Writers {
			if s.Name == name {
				versions = append(versions, w.Version)
			}
		}
	}
	return versions
}

// status sends a request with headers given as names and values, and returns the status and the body.
func status(t *testing.T, method, url string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func version(t *testing.T, dir, name string, changes ...func(*abi.Manifest)) []byte {
	t.Helper()
	wasm, err := built.Version(dir, name, changes...)
	must(t, err)
	return wasm
}

// shared is a host with tenants. Each has a token and the folder of its own name.
type shared struct {
	*rig.Host
	t          *testing.T
	dir        string
	configFile string
	tokens     map[string]string
	hashes     *strings.Replacer
}

// share starts a host on a configuration in which $NAME stands for the hash of NAME's token.
func share(t *testing.T, config string, options rig.Options) *shared {
	t.Helper()
	s := &shared{t: t, dir: t.TempDir(), tokens: map[string]string{}}
	var pairs []string
	for _, name := range []string{"operator", "acme", "bolt", "evil", "spare"} {
		token, hash, err := tenant.Mint(strings.TrimPrefix(name, "operator"))
		must(t, err)
		s.tokens[name], pairs = token, append(pairs, "$"+name, hash)
	}
	s.configFile, s.hashes = filepath.Join(s.dir, "sinkhost.yaml"), strings.NewReplacer(pairs...)
	s.write(config)
	options.Args = append(options.Args, "--config", s.configFile)
	s.Host = rig.Start(t, options)
	return s
}

func (s *shared) write(config string) {
	must(s.t, os.WriteFile(s.configFile, []byte(s.hashes.Replace(config)), 0o600))
}

// edit changes the configuration, and waits until the host has taken or refused it.
func (s *shared) edit(config string) {
	s.t.Helper()
	s.reloadAfter(func() { s.write(config) })
}

func (s *shared) reloadAfter(change func()) {
	s.t.Helper()
	verdicts := func() int { return strings.Count(s.Log(), `"file":"`+s.configFile) }
	before := verdicts()
	change()
	rig.Eventually(s.t, "the configuration is read", func() bool { return verdicts() > before })
}

func (s *shared) api(name string) api { return apiOf(s.t, s.Host, s.tokens[name]) }

func (s *shared) as(name string) *client.Client { return s.Client(client.WithToken(s.tokens[name])) }

func (s *shared) folder(name string) string {
	must(s.t, os.MkdirAll(filepath.Join(s.dir, name), 0o777))
	return filepath.Join(s.dir, name)
}

// files opens a coordinated job of the fs connector in a tenant's folder.
func (s *shared) files(c *client.Client, owner, name string, writers int) *job {
	s.t.Helper()
	dir := filepath.Join(s.folder(owner), name)
	return openJob(s.t, c, client.Sink{Name: name, Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": dir, "commit.mode": "coordinated"}}, dir, writers)
}

// probe runs one epoch of the probe connector, and returns its stream's error.
func (s *shared) probe(owner string, properties ...string) error {
	s.t.Helper()
	c := s.as(owner)
	defer c.Close()
	w, err := c.OpenWriter(s.t.Context(), client.Sink{
		Name: fmt.Sprint("probe of ", s.t.Name()), Schema: notes,
		Properties: rig.With(map[string]string{"connector": "probe", "commit.mode": "coordinated", "retry.timeout": "0"}, properties...),
	})
	if err != nil {
		return err
	}
	if err = tryEpoch(w, 1, rowsOf(0, 1)); err != nil {
		return err
	}
	return w.Close()
}
