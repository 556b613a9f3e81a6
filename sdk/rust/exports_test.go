package rust_test

import (
	"bytes"
	"math"
	"os/exec"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/built"
)

func TestCargo(t *testing.T) {
	built.NeedToolchain(t, "rust")
	output, err := exec.Command("env", "-u", "CARGO_BUILD_TARGET", "cargo", "test", "--offline", "--locked").CombinedOutput()
	if err != nil || !bytes.Contains(output, []byte("every_slot_of_every_vector ... ok")) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestValidateDescribeAndRead(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		check(r, r.start().Validate(r.Context(), abi.Sink{}))
		for i, kind := range []abi.ErrorKind{
			abi.InvalidConfig, abi.BadData, abi.TargetMismatch, abi.Denied, abi.Exhausted, abi.Retryable, abi.OutcomeUnknown, abi.Fenced, abi.Fatal,
		} {
			r.wantError(r.start().Validate(r.Context(), abi.Sink{Properties: props{"fail": strconv.Itoa(i)}}), kind, `as "asked"`)
		}

		r.vector("batch_nested.json")
		r.schema.Key = []int{1, 0}
		described, err := r.start().Describe(r.Context(), abi.Sink{Name: "<a\u2028>", Database: "b", Schema: r.schema})
		if want := (abi.Described{Schema: &r.schema, ID: "<a\u2028>", RefersTo: []string{"b"}}); err != nil || !reflect.DeepEqual(described, want) {
			r.Errorf("described as %+v, %v", described, err)
		}

		var out strings.Builder
		check(r, r.start().Read(r.Context(), abi.Sink{Properties: props{"rows": "20000"}}, &out))
		if strings.Count(out.String(), "\n") != 20000 || !strings.HasSuffix(out.String(), "\n{\"id\":19999}\n") {
			r.Errorf("read %d bytes", out.Len())
		}
	})
}

func TestWriter(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		ctx := r.Context()
		for name, want := range map[string]abi.Opened{
			"nothing":    {},
			"bucket_by":  {BucketBy: []int{1, 0}},
			"everything": {Changelog: true, Disposable: true, Bucketing: "name", IdleMillis: 3600_000},
		} {
			instance, opened := r.open(props{name: ""})
			if durable, err := instance.Write(ctx, r.inserts([]any{1, "a"})); err != nil || durable != want.Changelog || !reflect.DeepEqual(opened, want) {
				r.Errorf("with %s: opened as %+v, durable is %t, %v", name, opened, durable, err)
			}
		}

		instance, _ := r.open(nil)
		added := batch.Schema{Columns: []batch.Field{batch.Col("tier", batch.Int32)}}
		defaults := batch.NewBuilder(&added)
		check(r, defaults.Append(batch.Insert, 5))
		check(r, instance.BeginEpoch(ctx, abi.Epoch{Number: math.MaxUint64, Stage: "ab", Mode: abi.Local, Alter: &abi.Alteration{Add: added.Columns}}))
		check(r, instance.BeginEpoch(ctx, abi.Epoch{Number: 2, Stage: "cd", Mode: abi.Coordinated, Alter: &abi.Alteration{
			Truncate: true, Drop: []string{"old"}, Add: added.Columns, Defaults: props{"tier": "5"}, DefaultRow: defaults.Batch().Bytes(),
		}}))
		check(r, instance.Idle(ctx))
		instance.Close()
		r.logged("alter false [] tier {} [Insert [Null]]", "begin 18446744073709551615 ab Local",
			`alter true ["old"] tier {"tier": "5"} [Insert [Int32(5)]]`, "begin 2 cd Coordinated", "writer idle", "writer close")
	})
}

func TestBuckets(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		instance, _ := r.open(props{"everything": ""})
		long := strings.Repeat("x", 500)
		var rows [][]any
		for _, name := range []string{"", "", "a", long + "1", long + "1", long + "1", long + "2", long + "1"} {
			rows = append(rows, []any{0, name})
		}
		runs, err := instance.Bucket(r.Context(), r.inserts(rows...))
		check(r, err)
		if len(runs) != 5 || runs[0].Rows != 2 || runs[2].Rows != 3 || len(runs[0].Value) != 0 || string(runs[1].Value) != "a" ||
			bytes.Equal(runs[2].Value, runs[3].Value) || !bytes.Equal(runs[2].Value, runs[4].Value) {
			r.Errorf("the runs are %v", runs)
		}
	})
}

func TestCoordinator(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		ctx, instance := r.Context(), r.start()
		opened, err := instance.Open(ctx, abi.Sink{
			Name: "orders", Database: "shop", Type: abi.Retract, Role: abi.CoordinatorRole, Mode: abi.Coordinated, Timeline: "ef", Generation: math.MaxUint64,
		})
		check(r, err)
		committed, err := instance.Commit(ctx, abi.Commit{Epoch: 9, Attempt: "01", Stages: []abi.Stage{{ID: "ab", Epoch: 8, Metadata: []byte{0, 255}}, {ID: "cd", Epoch: 9}}})
		if err != nil || committed.Attempt != "ab" || opened.IdleMillis != math.MaxInt32 {
			r.Errorf("opened as %+v, committed as %+v, %v", opened, committed, err)
		}
		check(r, instance.Settle(ctx))
		check(r, instance.Abort(ctx, abi.Abort{Stages: []string{"ab"}, Timeline: true}))
		check(r, instance.Idle(ctx))
		instance.Close()
		r.logged("open orders shop Retract Some(Coordinated) ef 18446744073709551615",
			`Commit { epoch: 9, attempt: "01", stages: [Stage { id: "ab", epoch: 8, metadata: [0, 255] }, Stage { id: "cd", epoch: 9, metadata: [] }] }`,
			"settle", `Abort { stages: ["ab"], timeline: true }`, "coordinator idle", "coordinator close")
	})
}

func TestCrashes(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		_, err := r.do(r.Context(), props{"do": "wrong"})
		if r.wantError(err, abi.Fatal, "panicked at ", "there is no action wrong"); err != nil && !regexp.MustCompile(`src/actions\.rs:\d+`).MatchString(err.Error()) {
			r.Errorf("the panic has no place: %v", err)
		}
		r.fails(props{"do": "allocate", "size": strconv.Itoa(100 << 20)}, abi.Exhausted, "ran out of memory")

		instance, _ := r.open(nil)
		_, err = instance.Write(r.Context(), r.inserts([]any{1, strings.Repeat("x", 70<<20)}))
		r.wantError(err, abi.Exhausted, "memory")
	})
}
