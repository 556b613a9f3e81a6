package sinktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

// recorder is a connector that notes its calls, and rejects the key 0.
type recorder struct {
	calls []string
	kept  string
}

func (r *recorder) note(parts ...any) error {
	r.calls = append(r.calls, fmt.Sprintf("%v", parts))
	return nil
}

func (r *recorder) Validate(_ context.Context, s *sdk.Sink) error {
	return r.note("validate", s.Type, s.Properties, len(s.Timeline))
}

func (r *recorder) NewWriter(_ context.Context, s *sdk.Sink) (sdk.Writer, error) {
	return r, r.note(s.Role, s.Mode, len(s.Timeline))
}

func (r *recorder) NewCoordinator(_ context.Context, s *sdk.Sink) (sdk.Coordinator, error) {
	return r, r.note(s.Role, s.Generation)
}

func (r *recorder) BeginEpoch(_ context.Context, e abi.Epoch) error { return r.note("begin", e.Number) }

func (r *recorder) Write(ctx context.Context, rows *batch.Batch) error {
	for row := range rows.Rows {
		if r.kept = row.Text(1); row.Int32(0) == 0 {
			return sdk.Reject(ctx, row, "no", errors.New("zero"))
		}
		_ = r.note(row.Op(), row.Values())
	}
	return nil
}

func (r *recorder) Barrier(_ context.Context, e abi.Epoch) ([]byte, error) {
	return fmt.Append(nil, "m", e.Number), r.note("barrier", e.Number)
}

func (r *recorder) Commit(_ context.Context, c abi.Commit) (abi.Committed, error) {
	for _, stage := range c.Stages {
		_ = r.note("commit", c.Epoch, string(stage.Metadata))
	}
	return abi.Committed{}, nil
}

func (r *recorder) Abort(_ context.Context, a abi.Abort) error { return r.note("abort", a.Stages) }

func (r *recorder) Settle(context.Context) error { return r.note("settle") }

func (r *recorder) Close() error { return r.note("close") }

var schema = batch.Schema{Columns: []batch.Field{batch.Col("no", batch.Int32), batch.Col("tag", batch.Varchar)}, Key: []int{0}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t *testing.T, r *recorder) *Host {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("connector.yaml", []byte(`{name: r, version: 1, abi: 1, sink_types: [upsert], guarantee: at-least-once,
  properties: [{name: wait, type: duration, default: 2s}]}`), 0o644))
	return New(t, r, abi.Sink{Schema: schema})
}

func one(t *testing.T, op batch.Op, no int, tag string) *batch.Batch {
	rows := batch.NewBuilder(&schema)
	check(t, rows.Append(op, no, tag))
	return rows.Batch()
}

func TestCallsAreThoseOfTheHost(t *testing.T) {
	r := &recorder{}
	t.Run("session", func(t *testing.T) {
		host := newHost(t, r)
		check(t, host.Validate())
		writer, err := host.NewWriter(abi.Coordinated)
		check(t, err)
		check(t, writer.Write(1, batch.New(&schema)))
		empty, err := writer.Checkpoint(1)
		check(t, err)
		check(t, writer.Write(2, one(t, batch.Insert, 1, "a")))
		if r.kept == "a" {
			t.Error("a batch's memory outlived its Write")
		}
		check(t, writer.Write(3, one(t, batch.UpdateDelete, 1, "other")))
		first, err := writer.Checkpoint(3)
		check(t, err)
		check(t, writer.Write(4, one(t, batch.UpdateDelete, 1, "other")))
		second, err := writer.Checkpoint(4)
		check(t, errors.Join(err, writer.Close()))
		coordinator, err := host.NewCoordinator()
		check(t, err)
		_, err = coordinator.Commit(4, second, empty, first)
		check(t, errors.Join(err, coordinator.Settle(), coordinator.Abort(abi.Abort{Stages: []string{"x"}})))
	})
	want := []string{
		"[validate upsert map[wait:2000] 0]", "[writer coordinated 32]", "[begin 2]", "[Insert [1 a]]", "[barrier 3]",
		"[begin 4]", "[UpdateDelete [1 other]]", "[barrier 4]", "[close]",
		"[coordinator 1]", "[commit 4 m3]", "[commit 4 m4]", "[settle]", "[abort [x]]", "[close]",
	}
	if !slices.Equal(r.calls, want) {
		t.Errorf("calls are\n%q, want\n%q", r.calls, want)
	}
}

func TestRefusals(t *testing.T) {
	host := newHost(t, &recorder{})
	host.Sink.Type = abi.AppendOnly
	writer, err := host.NewWriter(abi.Local)
	check(t, err)
	for _, rows := range []*batch.Batch{one(t, batch.Delete, 1, "a"), one(t, batch.Insert, 0, "a")} {
		if err := writer.Write(1, rows); abi.KindOf(err) != abi.BadData {
			t.Errorf("got %v", err)
		}
	}
	host.SetAside = true
	check(t, writer.Write(1, one(t, batch.Insert, 0, "b")))
	if got := host.Rejected(); !reflect.DeepEqual(got, []Rejected{{[]any{int32(0), "b"}, "no", "zero"}}) {
		t.Errorf("set aside %v", got)
	}
	host.Sink.Properties = map[string]string{"wiat": "1s"}
	if err := host.Validate(); abi.KindOf(err) != abi.InvalidConfig {
		t.Errorf("an unknown property gives %v", err)
	}
}
