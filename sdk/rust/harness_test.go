// Package rust_test runs the Rust SDK's own tests, and its probe in the sandbox. CARGO_BUILD_TARGET chooses
// what the probe is built for.
package rust_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
)

type props = map[string]string

// rig starts probes on one engine, and keeps what they log.
type rig struct {
	*testing.T
	module *sandbox.Module
	grants grant.Config
	schema batch.Schema
	lines  []string
}

func probeFile(t *testing.T) string {
	t.Helper()
	built.NeedToolchain(t, "rust")
	file, err := built.Connector("sdk/rust/probe")
	check(t, err)
	return file
}

func onEachEngine(t *testing.T, test func(r *rig)) {
	file := probeFile(t)
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) {
			schema := batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("name", batch.Varchar)}, Key: []int{0}}
			test(&rig{T: t, module: built.Module(t, file, engine, abi.ExactlyOnce), schema: schema})
		})
	}
}

// guestLog is a slog.Handler.
type guestLog struct{ *rig }

func (guestLog) Enabled(context.Context, slog.Level) bool { return true }
func (l guestLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l guestLog) WithGroup(string) slog.Handler          { return l }

func (l guestLog) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	if record.Level != slog.LevelInfo {
		line = record.Level.String() + " " + line
	}
	for attr := range record.Attrs {
		if attr.Key == "fields" {
			line += fmt.Sprint(" ", attr.Value)
		}
	}
	l.lines = append(l.lines, line)
	return nil
}

func (r *rig) start() *sandbox.Instance {
	r.Helper()
	grants, err := grant.New(r.grants)
	check(r, err)
	instance, err := r.module.Start(r.Context(), sandbox.Config{
		Grants: grants, Log: slog.New(slog.DiscardHandler), GuestLog: slog.New(guestLog{r}), Counters: &sandbox.Counters{},
		Limits:  sandbox.Limits{Memory: 64 << 20, Compute: 2 * time.Minute, Stall: 2 * time.Minute},
		Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil),
	})
	check(r, err)
	r.Cleanup(instance.Close)
	return instance
}

func (r *rig) open(p props) (*sandbox.Instance, abi.Opened) {
	r.Helper()
	instance := r.start()
	opened, err := instance.Open(r.Context(), abi.Sink{Role: abi.WriterRole, Type: abi.Upsert, Schema: r.schema, Properties: p})
	check(r, err)
	r.lines = nil
	return instance, opened
}

// do gives a new probe the batches, and returns what its action saw.
func (r *rig) do(ctx context.Context, p props, batches ...*batch.Batch) (string, error) {
	r.Helper()
	instance, _ := r.open(p)
	for _, rows := range batches {
		if _, err := instance.Write(ctx, rows); err != nil {
			return "", err
		}
	}
	saw, err := instance.Barrier(ctx, abi.Epoch{Mode: abi.Coordinated})
	return string(saw), err
}

func (r *rig) sees(want string, p props, batches ...*batch.Batch) {
	r.Helper()
	if saw, err := r.do(r.Context(), p, batches...); err != nil || saw != want {
		r.Errorf("%s: %v\n got %.2000q\nwant %.2000q", p["do"], err, saw, want)
	}
}

func (r *rig) fails(p props, kind abi.ErrorKind, parts ...string) {
	r.Helper()
	_, err := r.do(r.Context(), p)
	r.wantError(err, kind, parts...)
}

func (r *rig) wantError(err error, kind abi.ErrorKind, parts ...string) {
	r.Helper()
	if err == nil || abi.KindOf(err) != kind || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		r.Errorf("got %s: %v; want %s with %q", abi.KindOf(err), err, kind, parts)
	}
}

func (r *rig) logged(want ...string) {
	r.Helper()
	if !slices.Equal(r.lines, want) {
		r.Errorf("the probe logged\n%s\nwant\n%s", strings.Join(r.lines, "\n"), strings.Join(want, "\n"))
	}
}

// inserts makes a batch of the rig's schema.
func (r *rig) inserts(rows ...[]any) *batch.Batch {
	builder := batch.NewBuilder(&r.schema)
	for _, row := range rows {
		check(r, builder.Append(batch.Insert, row...))
	}
	return builder.Batch()
}

func (r *rig) load(laidOut []byte) *batch.Batch {
	rows := batch.New(&r.schema)
	check(r, rows.Load(bytes.Clone(laidOut)))
	return rows
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
