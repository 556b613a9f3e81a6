package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// ask makes an admin request. Headers come in pairs.
func ask(t *testing.T, h *rig.Host, method, path string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+h.Admin+path, strings.NewReader("{}"))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if name := request.Header.Get("Host"); name != "" {
		request.Host = name
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func TestAdminAPI(t *testing.T) {
	h := ledgerHost(t)
	sink, _ := ledgerSink(t, h, "token=hunter2")
	w := h.Writer(sink)
	epoch(t, w, 1, 1, 2, 3)
	path, err := built.Connector(rig.Ledger)
	must(t, err)
	module, err := os.ReadFile(path)
	must(t, err)
	digest := sandbox.Digest(module)
	for path, words := range map[string]string{
		"/healthz": "ok", "/readyz": "ready", "/metrics": "\nsinkhost_rows_total{database=\"db\",sink=\"TestAdminAPI\",sink_id=\"1\",tenant=\"default\"} 3\n", "/v1/plugins": digest, "/v1/sinks": digest, "/v1/timelines": sink.Name,
	} {
		code, body := ask(t, h, http.MethodGet, path)
		want(t, path, []any{code, strings.Contains(body, "hunter2")}, []any{http.StatusOK, false})
		rig.WantWords(t, body, words)
	}
	must(t, w.Close())
	_, body := ask(t, h, http.MethodGet, "/v1/sinks")
	want(t, "sinks", strings.Join(strings.Fields(body), ""), `{"sinks":[]}`)

	forget := "/v1/timelines/" + strings.Repeat("0", 32) + "/forget"
	for wanted, headers := range map[int][][]string{
		http.StatusNotFound:  {nil},
		http.StatusForbidden: {{"Sec-Fetch-Site", "cross-site"}, {"Origin", "https://elsewhere.example"}, {"Host", "rebound.example"}},
	} {
		for _, pair := range headers {
			code, _ := ask(t, h, http.MethodPost, forget, pair...)
			want(t, strings.Join(pair, ": "), code, wanted)
		}
	}
}

func TestGracefulShutdown(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h)
	idle, busy := h.Writer(sink), h.Writer(sink)
	book.Fail("barrier", "hold")
	answered := make(chan error)
	go func() {
		_, err := tryEpoch(busy, 1, inserts(t, 1))
		answered <- err
	}()
	rig.Eventually(t, "the checkpoint is under way", func() bool { return len(book.Unfired()) == 0 })
	h.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the host is not ready", func() bool {
		code, _ := ask(t, h, http.MethodGet, "/readyz")
		return code == http.StatusServiceUnavailable
	})
	rig.Eventually(t, "the idle writer is dropped", func() bool { return len(book.Calls("drop")) == 1 })
	book.Release()
	must(t, <-answered)
	<-h.Exited()
	must(t, h.Stop())
	rig.WantStatus(t, idle.Close(), codes.Unavailable, "shutting down")
	want(t, "drops", len(book.Calls("drop writer")), 2)
	wantIDs(t, book.Path, 1)
	for line := range strings.Lines(h.Log()) {
		if !json.Valid([]byte(line)) {
			t.Fatalf("a log line is not JSON: %s", line)
		}
	}
}

func TestASlowTargetPushesBack(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "discard=true", "write.batch.size=1MiB")
	w, rows := h.Writer(sink), changes(t, &notes, change{batch.Insert, 1, strings.Repeat("x", 1<<20)})
	book.Fail("write", "hold")
	const total = 200
	var sent atomic.Int64
	done := make(chan error)
	go func() {
		for ; sent.Load() < total && w.Write(1, rows) == nil; sent.Add(1) {
			continue
		}
		_, err := w.Checkpoint(1)
		done <- err
	}()
	rig.Eventually(t, "the target is stuck", func() bool { return len(book.Unfired()) == 0 })
	for before := int64(-1); before != sent.Load(); time.Sleep(300 * time.Millisecond) {
		before = sent.Load()
	}
	if n := sent.Load(); n > 50 {
		t.Errorf("the host took %d MiB that it could not deliver", n)
	}
	book.Release()
	must(t, <-done)
	want(t, "batches", len(book.Calls("write")), total)
}

func TestCommandLine(t *testing.T) {
	h := ledgerHost(t)
	free := []string{"serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--cache", ""}
	junk := filepath.Join(t.TempDir(), "junk.wasm")
	must(t, os.WriteFile(junk, []byte("junk"), 0o666))
	for words, c := range map[string]struct {
		args []string
		exit int
	}{
		"in use by another sinkhost": {append(free, "--data", h.Data), 1},
		"--listen: ":                 {[]string{"serve", "--listen", h.Address}, 1},
		"write HOST:PORT":            {append(free, "--data", t.TempDir(), "--allow-net", "5432"), 2},
		"cannot list connectors":     {append(free, "--data", t.TempDir(), "--plugins", junk+"-missing"), 1},
		"not wasmtime or wazero":     {[]string{"serve", "--engine", "v8"}, 2},
		"unknown flag":               {[]string{"serve", "--alow-net", "x"}, 2},
		"has no command":             {[]string{"sink", "remember"}, 2},
		"not a core WebAssembly":     {[]string{"plugin", "inspect", junk}, 1},
		"has no connector.yaml":      {[]string{"plugin", "build", t.TempDir()}, 1},
	} {
		_, stderr, exit := h.Command(c.args...)
		want(t, words, exit, c.exit)
		rig.WantWords(t, stderr, words)
	}
}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	module, err := built.Connector(rig.Ledger)
	must(t, err)
	h := rig.Start(t, rig.Options{Env: []string{"SINKHOST_PLUGINS=" + t.TempDir() + ", " + filepath.Dir(module), "SINKHOST_DATA=/overridden/by/the/flag"}})
	sink, _ := ledgerSink(t, h)
	must(t, h.Client().Validate(t.Context(), sink))
}

func TestAPostgresJournalThatRestartsOnlySlowsACheckpoint(t *testing.T) {
	server := pgserver.Private(t, pgserver.Options{})
	db, err := server.CreateDatabase(t.Context())
	must(t, err)
	h := ledgerHost(t, "--state", db.URL())
	sink, book := ledgerSink(t, h)
	c, w := h.Coordinator(sink), h.Writer(sink)
	first := epoch(t, w, 1, 1)
	must(t, server.Crash())
	done := make(chan error)
	go func() {
		second, err := tryEpoch(w, 2, inserts(t, 2))
		if err == nil {
			err = c.Commit(2, first, second)
		}
		done <- err
	}()
	rig.Eventually(t, "the host notices", func() bool { return strings.Contains(h.Log(), "healing") })
	must(t, server.Start())
	must(t, <-done)
	wantIDs(t, book.Path, 1, 2)
}

func TestOnlyAnIdleDisposableWriterIsDropped(t *testing.T) {
	h := ledgerHost(t)
	kept, keptBook := ledgerSink(t, h)
	midEpoch, midEpochBook := ledgerSink(t, h, "disposable=true", "write.batch.size=1")
	idle, idleBook := ledgerSink(t, h, "disposable=true")
	epoch(t, h.Writer(kept), 1, 1)
	busy := h.Writer(midEpoch)
	must(t, busy.Write(1, inserts(t, 1)))
	w := h.Writer(idle)
	epoch(t, w, 1, 1)
	number := uint64(1)
	rig.Eventually(t, "the idle writer is dropped, though it answers checkpoints", func() bool {
		number++
		epoch(t, w, number)
		return len(idleBook.Calls("drop")) == 1
	})
	epoch(t, w, number+1, 2)
	epoch(t, busy, 1, 2)
	wantIDs(t, idleBook.Path, 1, 2)
	wantIDs(t, midEpochBook.Path, 1, 2)
	want(t, "other drops", append(keptBook.Calls("drop"), midEpochBook.Calls("drop")...), nil)
}
