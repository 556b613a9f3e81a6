package nats_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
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
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/natsserver"
)

type props = map[string]string

var schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("note", batch.Varchar)}, Key: []int{0}}

// rig is a server of a test's own, and a sink whose subject is "rows" and whose stream is ROWS.
type rig struct {
	*testing.T
	server  *natsserver.Server
	sink    abi.Sink
	granted []string
}

func start(t *testing.T, config ...string) *rig {
	built.NeedToolchain(t, "rust")
	server, err := natsserver.Launch(config...)
	if errors.Is(err, daemon.ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return &rig{T: t, server: server, granted: []string{server.Address}, sink: abi.Sink{
		Type: abi.AppendOnly, Role: abi.WriterRole, Schema: schema,
		Properties: props{"url": server.Address, "subject": "rows", "create_stream": "ROWS", "op_field": "op", "timeout": "60000"},
	}}
}

// with returns the rig with other properties.
func (r rig) with(more props) *rig {
	r.sink.Properties = maps.Clone(r.sink.Properties)
	maps.Copy(r.sink.Properties, more)
	return &r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fails(err error, kind abi.ErrorKind, part string) {
	r.Helper()
	if err == nil || abi.KindOf(err) != kind || !strings.Contains(err.Error(), part) {
		r.Errorf("got %s: %v; want %s with %q", abi.KindOf(err), err, kind, part)
	}
}

func (r *rig) instance() *sandbox.Instance {
	r.Helper()
	file, err := built.Connector("examples/nats")
	r.check(err)
	compiled := built.Module(r, file, sandbox.Engines()[0], abi.AtLeastOnce)
	grants, err := grant.New(grant.Config{Net: r.granted})
	r.check(err)
	log := slog.New(slog.NewTextHandler(r.Output(), nil))
	instance, err := compiled.Start(r.Context(), sandbox.Config{
		Grants: grants, Log: log, GuestLog: log, Limits: sandbox.Limits{Memory: 128 << 20, Compute: time.Minute, Stall: 2 * time.Minute},
		Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil), Counters: &sandbox.Counters{},
	})
	r.check(err)
	r.Cleanup(instance.Close)
	return instance
}

func (r *rig) validate() error { return r.instance().Validate(r.Context(), r.sink) }

// writer returns one that has begun an epoch.
func (r *rig) writer() *sandbox.Instance {
	r.Helper()
	instance := r.instance()
	_, err := instance.Open(r.Context(), r.sink)
	r.check(err)
	r.check(instance.BeginEpoch(r.Context(), abi.Epoch{Mode: abi.Local}))
	return instance
}

// write inserts a row for each note, with the id 0.
func write(ctx context.Context, writer *sandbox.Instance, notes ...string) error {
	rows := batch.NewBuilder(&schema)
	for _, note := range notes {
		if err := rows.Append(batch.Insert, 0, note); err != nil {
			return err
		}
	}
	_, err := writer.Write(ctx, rows.Batch())
	return err
}

func messages(notes ...string) (all []string) {
	for _, note := range notes {
		all = append(all, fmt.Sprintf(`{"id":0,"note":%q}`, note))
	}
	return all
}

// holds checks the stream through a consumer that shares no code with the connector.
func (r *rig) holds(want ...string) {
	r.Helper()
	if got, err := r.server.Messages("ROWS"); err != nil || !slices.Equal(got, want) {
		r.Errorf("the stream has %d messages, %.80q, %v; want %d", len(got), got[:min(len(got), 5)], err, len(want))
	}
}

// prints checks what sink_read gives.
func (r *rig) prints(want ...string) {
	r.Helper()
	var out strings.Builder
	if err := r.instance().Read(r.Context(), r.sink, &out); err != nil || out.String() != strings.Join(append(want, ""), "\n") {
		r.Errorf("sink_read gives %.300q, %v", &out, err)
	}
}

func (r *rig) createStream(settings string) {
	r.Helper()
	r.check(r.server.Ask("STREAM.CREATE.ROWS", `{"name": "ROWS", `+settings+`}`))
}
