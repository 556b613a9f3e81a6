package sandbox_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// calls returns what the probe has logged of its calls.
func (r *rig) calls() (calls []string) {
	for _, match := range regexp.MustCompile(`msg=("call .*") from=connector`).FindAllStringSubmatch(r.log.String(), -1) {
		text, err := strconv.Unquote(match[1])
		check(r.t, err)
		calls = append(calls, text[len("call "):])
	}
	return calls
}

func (r *rig) ids(ids ...int64) *batch.Batch {
	rows := batch.NewBuilder(&r.schema)
	for _, id := range ids {
		check(r.t, rows.Append(batch.Insert, id))
	}
	return rows.Batch()
}

func TestWriterLifeCycle(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		ctx, instance := t.Context(), r.start(probeModule(t, r.engine))
		sink := abi.Sink{Name: "größe", Database: "shop", Type: abi.Upsert, Schema: r.schema, Properties: props{"rows": "values"}}
		check(t, instance.Validate(ctx, sink))
		want := []string{"validate " + asJSON(sink)}
		sink.Role, sink.Timeline = abi.WriterRole, "00ff"
		opened, err := instance.Open(ctx, sink)
		if err != nil || !opened.Changelog || !slices.Equal(opened.BucketBy, []int{0}) {
			t.Fatalf("opened as %+v, %v", opened, err)
		}
		want = append(want, "writer "+asJSON(sink))
		for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
			epoch := abi.Epoch{Number: math.MaxUint64, Stage: "ab", Mode: mode}
			check(t, instance.BeginEpoch(ctx, epoch))
			if durable, err := instance.Write(ctx, r.ids(1, 2)); err != nil || durable != (mode == abi.Local) {
				t.Errorf("%s write: durable is %t, %v", mode, durable, err)
			}
			if saw, err := instance.Barrier(ctx, epoch); err != nil || string(saw) != "Insert [1]\nInsert [2]\n" {
				t.Errorf("metadata is %q, %v", saw, err)
			}
			want = append(want, "begin "+asJSON(epoch), "barrier "+asJSON(epoch))
		}
		instance.Close()
		instance.Close()
		if want = append(want, "drop null"); !slices.Equal(r.calls(), want) {
			t.Errorf("calls are\n%q, want\n%q", r.calls(), want)
		}
		wantError(t, instance.Validate(ctx, sink), abi.Fatal, "closed")
	})
}

func TestCoordinatorLifeCycle(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		ctx, instance := t.Context(), r.start(probeModule(t, r.engine))
		sink := abi.Sink{Role: abi.CoordinatorRole, Generation: 3, Schema: r.schema, Properties: props{"text": "earlier"}}
		commit := abi.Commit{Epoch: 9, Attempt: "cd", Stages: []abi.Stage{{ID: "ab", Epoch: 8, Metadata: []byte{0, 0xff}}}}
		abort := abi.Abort{Stages: []string{"ef"}, Timeline: true}
		_, err := instance.Open(ctx, sink)
		check(t, err)
		if committed, err := instance.Commit(ctx, commit); err != nil || committed.Attempt != "earlier" {
			t.Errorf("committed as %+v, %v", committed, err)
		}
		check(t, instance.Settle(ctx))
		check(t, instance.Abort(ctx, abort))
		instance.Close()
		want := []string{"coordinator " + asJSON(sink), "commit " + asJSON(commit), "settle null", "abort " + asJSON(abort), "drop null"}
		if !slices.Equal(r.calls(), want) {
			t.Errorf("calls are\n%q, want\n%q", r.calls(), want)
		}
	})
}

func TestFailedOpenIsNotDropped(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		instance := r.start(probeModule(t, r.engine))
		_, err := instance.Open(t.Context(), abi.Sink{Schema: r.schema, Properties: props{"count": "many"}})
		wantError(t, err, abi.InvalidConfig, `property "count"`)
		if instance.Close(); r.log.count("call drop") != 0 {
			t.Error("sink_drop ran")
		}
	})
}

func TestGoSDKRefusesALaterType(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		sink := abi.Sink{Role: abi.WriterRole, Schema: batch.Schema{Columns: []batch.Field{batch.Col("id", 200)}}}
		wantError(t, r.start(probeModule(t, r.engine)).Validate(t.Context(), sink), abi.InvalidConfig, "unknown type", "newer")
		_, err := r.start(probeModule(t, r.engine)).Open(t.Context(), sink)
		wantError(t, err, abi.InvalidConfig, "unknown type", "newer")
	})
}

func TestErrorKinds(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		kinds := []abi.ErrorKind{
			abi.InvalidConfig, abi.TargetMismatch, abi.BadData, abi.Denied, abi.Exhausted, abi.Retryable,
			abi.OutcomeUnknown, abi.Fenced, abi.Fatal,
		}
		for _, kind := range kinds {
			r.fails(props{"do": "fail", "text": string(kind)}, kind, "outer: inner")
		}
		r.fails(props{"do": "fail", "text": "unheard_of"}, abi.Fatal, "outer: inner")
		if drops := r.log.count("call drop"); drops != len(kinds)+1 {
			t.Errorf("sink_drop ran %d times after %d errors", drops, len(kinds)+1)
		}
	})
}

func TestIdle(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		instance := r.open(props{"idle": "10"})
		eventually(t, "idle calls among the owner's", func() bool {
			_, err := instance.Write(t.Context(), r.ids(1))
			check(t, err)
			return r.log.count("call idle") >= 5
		})
		instance.Close()
		if calls := r.calls(); calls[len(calls)-1] != "drop null" {
			t.Errorf("the last call is %s", calls[len(calls)-1])
		}

		instance = r.open(props{"idle": "10", "on_idle": "panic", "text": "bored"})
		eventually(t, "a failed idle call", func() bool { return r.log.count("idle call failed") > 0 })
		_, err := r.act(instance)
		wantError(t, err, abi.Fatal, "sink_idle", "panic: bored")
	})
}

func TestClockSleepAndRandomness(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		before := time.Now()
		saw, err := r.do(props{"do": "clock"})
		check(t, err)
		if now, err := time.Parse(time.RFC3339Nano, saw); err != nil || now.Before(before) || now.After(time.Now()) {
			t.Errorf("the guest's clock says %s after %s", saw, before)
		}

		sleeper := r.open(props{"do": "sleep", "count": "50"})
		before = time.Now()
		saw, err = r.act(sleeper)
		if slept, _ := strconv.Atoi(saw); err != nil || slept < 50 || time.Since(before) < 50*time.Millisecond {
			t.Errorf("a sleep of 50 ms took %s ms inside and %s outside, %v", saw, time.Since(before), err)
		}

		first, _ := r.do(props{"do": "random"})
		if second, err := r.do(props{"do": "random"}); err != nil || first == second {
			t.Errorf("two instances drew %q and %q, %v", first, second, err)
		}
	})
}

func TestOutput(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.sees(props{"do": "speak"}, "0 0") // no arguments and no environment
		for line, want := range map[string]int{
			"quiet": 0,
			"level=WARN msg=loud from=connector fields.from=host fields.g.n=7\n": 1,
			"level=ERROR msg=long from=connector fields.text=yyy":                1,
			"y…\n": 1,
			`level=INFO msg="first line" from=stdout`:          1,
			`level=INFO msg="second line" from=stdout`:         1,
			"level=WARN msg=\"unfinished \uFFFD\" from=stderr": 1,
		} {
			if got := r.log.count(line); got != want {
				t.Errorf("the log has %q %d times, want %d", line, got, want)
			}
		}
	})
}
