//go:build cgo

package compat

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
)

var schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("name", batch.Varchar)}}

func onEachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func TestRowsFlowThroughABI1(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine string) { flow(t, engine, assemble(t, source(t, "abi1.wat"))) })
}

// flow takes abi1.wat through all that it can do, and returns what it logged. Only sink_read runs outside the binary.
func flow(t *testing.T, engine string, wasm []byte) (log string) {
	p, plugins := startPeer(t, t.Log), t.TempDir()
	target := newTarget(t, engine, wasm, p)
	rig.Must(t, os.WriteFile(filepath.Join(plugins, "abi1.wasm"), wasm, 0o600))
	flags := []string{"--engine", engine, "--plugins", plugins, "--allow-net", p.address}
	h := rig.Start(t, rig.Options{Dir: filepath.Dir(target.path), Args: flags})
	sink := func(id uint32, more ...string) client.Sink {
		properties := rig.With(target.sink().Properties, append([]string{"connector=abi1"}, more...)...)
		return client.Sink{ID: id, Name: fmt.Sprint("sink", id), Database: "compat", Schema: schema, Properties: properties}
	}
	checkpoint := func(w *client.Writer, epoch uint64, ids ...any) (client.Metadata, error) {
		rig.Must(t, w.Write(epoch, rows(t, ids...)))
		return w.Checkpoint(epoch)
	}
	stage := func(w *client.Writer, epoch uint64, ids ...any) client.Metadata {
		metadata, err := checkpoint(w, epoch, ids...)
		rig.Must(t, err)
		return metadata
	}
	staged := func() int { return len(target.files("*.staged")) }

	main, narrow := sink(1, "on_error=dead-letter"), sink(1)
	narrow.Schema.Columns = schema.Columns[:1]
	rig.Must(t, h.Client().Validate(t.Context(), main))
	rig.WantStatus(t, h.Client().Validate(t.Context(), narrow), codes.InvalidArgument, "the columns must be")
	target.holds()

	// Two writers stage an epoch, the host dies, and the commit comes twice.
	h.Coordinator(main)
	receipts := []client.Metadata{stage(h.Writer(main), 1, 1, 2, nil, 3, 4), stage(h.Writer(main), 1, 5)}
	target.holds()
	h.Kill()
	log = h.Log()
	h.Launch()
	for range 2 {
		rig.Must(t, h.Coordinator(main).Commit(1, receipts...))
		target.holds(1, 2, 3, 4, 5)
	}
	rig.WantWords(t, h.Sink("dead-letters", "export", "sink1"), `"column":"id"`, "no id")

	// An epoch is staged and never committed.
	coordinator, w := h.Coordinator(main), h.Writer(main)
	if stage(w, 2, 99); staged() != 1 {
		t.Fatalf("%d files are staged", staged())
	}
	rig.Must(t, w.Close())
	rig.Must(t, coordinator.Close())
	coordinator, w = h.Coordinator(main), h.Writer(main)
	rig.Must(t, coordinator.Commit(3, stage(w, 3, 6)))
	rig.Eventually(t, "the stage is aborted", func() bool { return staged() == 0 })
	rig.Eventually(t, "the commit is settled", func() bool { return strings.Contains(h.Log(), "abi1 settled") })
	rig.WantWords(t, log, "abi1 staged a file", `"fields":{"rows":"4"}`)

	// A local epoch, and then a file, whose columns get their types from sink_describe.
	stage(h.Writer(sink(2)), 1, 7)
	csv := filepath.Join(t.TempDir(), "in.csv")
	rig.Must(t, os.WriteFile(csv, []byte("name,id\nrow 8,8\n"), 0o600))
	args := append([]string{"run", "--from", csv, "--to", "abi1", "--data", t.TempDir(), "--cache", t.TempDir()}, flags...)
	for name, value := range target.sink().Properties {
		args = append(args, "--set", "sink."+name+"="+value)
	}
	_, stderr, exit := h.Command(args...)
	if log += stderr; exit != 0 {
		t.Fatalf("sinkhost run: exit status %d: %s", exit, stderr)
	}
	target.holds(1, 2, 3, 4, 5, 6, 7, 8)
	if p.direct.Load() != 9 || p.upgraded.Load() != 9 {
		t.Errorf("the peer heard of %d and %d rows, not of 9", p.direct.Load(), p.upgraded.Load())
	}

	// Errors that the host leaves as a result, and a check that fails.
	_, err := checkpoint(h.Writer(sink(3)), 1, 98, nil)
	rig.WantStatus(t, err, codes.InvalidArgument, `column "id"`)
	_, err = checkpoint(h.Writer(sink(4, "ca="+certs.NewCA().PEM)), 1, 98)
	rig.WantStatus(t, err, codes.InvalidArgument, "certificate")
	_, err = h.Client().OpenWriter(t.Context(), sink(5, "outside="+target.path, "retry.timeout=0"))
	rig.WantStatus(t, err, codes.Internal, "exited with status 1", "the host answered 0, not 76")
	target.holds(1, 2, 3, 4, 5, 6, 7, 8)

	if bytes.Contains(wasm, []byte("called sink_idle.")) { // only a spy shows the heartbeat
		rig.Eventually(t, "sink_idle is called", func() bool { return strings.Contains(h.Log(), "called sink_idle.") })
	}
	if log += h.Log(); strings.Contains(log, "idle call failed") || strings.Contains(log, "closing the connector failed") {
		t.Errorf("a call failed: %s", log)
	}
	return log + target.log.String()
}

func TestLargeEpochAndMissingStage(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine string) {
		target := newTarget(t, engine, assemble(t, source(t, "abi1.wat")), startPeer(t, t.Error))
		instance, ctx := target.start(), t.Context()
		defer instance.Close()
		_, err := instance.Open(ctx, target.sink())
		rig.Must(t, err)
		var ids []int
		var values []any
		for id := 100_000; id < 140_000; id += 2 { // one bucket
			ids, values = append(ids, id), append(values, id)
		}
		epoch := abi.Epoch{Stage: strings.Repeat("a", 32), Mode: abi.Coordinated}
		rig.Must(t, instance.BeginEpoch(ctx, epoch))
		_, err = instance.Write(ctx, rows(t, values...))
		rig.Must(t, err)
		metadata, err := instance.Barrier(ctx, epoch)
		rig.Must(t, err)
		stages := []abi.Stage{{ID: epoch.Stage, Metadata: metadata}, {ID: strings.Repeat("b", 32), Metadata: metadata}}
		_, err = instance.Commit(ctx, abi.Commit{Stages: stages})
		rig.WantWords(t, fmt.Sprint(err), "bbbb is missing")
		target.holds()
		_, err = instance.Commit(ctx, abi.Commit{Stages: stages[:1]})
		rig.Must(t, err)
		target.holds(ids...)
	})
}

// rows makes one for each id, which is an int or nil.
func rows(t *testing.T, ids ...any) *batch.Batch {
	chunk, err := client.NewChunk(&schema)
	rig.Must(t, err)
	for _, id := range ids {
		name := "no id"
		if n, ok := id.(int); ok {
			id, name = int64(n), fmt.Sprint("row ", n)
		}
		rig.Must(t, chunk.Insert(id, name))
	}
	return chunk.Batch()
}

func dropBadRows(ctx context.Context) context.Context {
	return badrow.WithHandler(ctx, func(badrow.Row) error { return nil })
}

// target is the folder of a sink of abi1.wat, with the module to read it in this process.
type target struct {
	t             *testing.T
	module        *sandbox.Module
	peer          *peer
	path, outside string
	log           bytes.Buffer
}

func newTarget(t *testing.T, engine string, wasm []byte, p *peer) *target {
	runtime, err := sandbox.NewRuntime(engine, "")
	rig.Must(t, err)
	t.Cleanup(runtime.Close)
	module, err := runtime.Compile(wasm, abi.ExactlyOnce)
	rig.Must(t, err)
	t.Cleanup(module.Close)
	return &target{t: t, module: module, peer: p, path: filepath.Join(t.TempDir(), "out"), outside: t.TempDir()}
}

func (g *target) sink() abi.Sink {
	return abi.Sink{Schema: schema, Properties: map[string]string{"path": g.path, "outside": g.outside, "peer": g.peer.address, "ca": g.peer.ca}}
}

func (g *target) start() *sandbox.Instance {
	grants, err := grant.New(grant.Config{Dirs: []string{filepath.Dir(g.path)}, Net: []string{g.peer.address}})
	rig.Must(g.t, err)
	log := slog.New(slog.NewTextHandler(&g.log, nil))
	instance, err := g.module.Start(g.t.Context(), sandbox.Config{
		Grants: grants, Limits: sandbox.Limits{Memory: 64 << 20, Compute: time.Minute, Stall: time.Minute}, Log: log, GuestLog: log,
		Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil), Counters: &sandbox.Counters{},
	})
	rig.Must(g.t, err)
	return instance
}

func (g *target) read() ([]string, error) {
	instance := g.start()
	defer instance.Close()
	var out strings.Builder
	err := instance.Read(g.t.Context(), g.sink(), &out)
	return slices.Sorted(strings.Lines(out.String())), err
}

func (g *target) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(g.path, pattern))
	rig.Must(g.t, err)
	return paths
}

// holds checks the published rows, as sink_read prints them and as another reader of Parquet finds them.
func (g *target) holds(ids ...int) {
	g.t.Helper()
	const line = `{"id":%d,"name":%q}` + "\n"
	var want, found []string
	for _, id := range ids {
		want = append(want, fmt.Sprintf(line, id, fmt.Sprint("row ", id)))
	}
	for _, path := range g.files("*.parquet") {
		stored, err := parquet.ReadFile[struct {
			ID   int64  `parquet:"id"`
			Name string `parquet:"name,optional"`
		}](path)
		rig.Must(g.t, err)
		for _, row := range stored {
			found = append(found, fmt.Sprintf(line, row.ID, row.Name))
		}
	}
	printed, err := g.read()
	rig.Must(g.t, err)
	if slices.Sort(found); !slices.Equal(found, want) || !slices.Equal(printed, want) {
		g.t.Fatalf("the files hold %q and sink_read prints %q, not %q", found, printed, want)
	}
}
