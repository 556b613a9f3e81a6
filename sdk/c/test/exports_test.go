package test

import (
	"crypto/sha256"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const awkward = "<é\"\\\n\u2028🌊>"

var (
	stageA, stageB = strings.Repeat("a", 32), strings.Repeat("b", 32)

	fullSink = abi.Sink{
		Name: awkward, Database: "shop", Type: abi.Retract, Mode: abi.Coordinated, Role: abi.CoordinatorRole, Timeline: stageA, Generation: math.MaxUint64,
		Properties: props{awkward: awkward, "echo": "", "changelog": "true", "disposable": "true", "bucketing": awkward, "idle": "3600000"},
		Schema: batch.Schema{Key: []int{1, 0}, Columns: []batch.Field{
			batch.Col(awkward, batch.Varchar), batch.Col("id", batch.Int64),
			{Name: "m", Type: batch.MapOf(batch.Type{Kind: batch.Varchar}, batch.VectorOf(3))},
		}},
	}
	fullCommit = abi.Commit{Epoch: math.MaxUint64, Attempt: stageB, Stages: []abi.Stage{
		{ID: stageA, Epoch: 1, Metadata: []byte{0}}, {ID: stageB, Epoch: 2, Metadata: []byte{0xfb, 0xff}}, {ID: stageB, Epoch: 1 << 63, Metadata: []byte(awkward + "1")},
	}}
)

func alteration(t *testing.T) abi.Epoch {
	defaults := texts(t, "new")
	return abi.Epoch{Number: 8, Stage: stageB, Mode: abi.Local, Alter: &abi.Alteration{
		Truncate: true, Drop: []string{"old", awkward}, Add: defaults.Schema().Columns, Defaults: props{"text": "new"}, DefaultRow: defaults.Bytes(),
	}}
}

func TestMessagesAndReplies(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		ctx, instance := p.Context(), p.start()
		rig.Must(p, instance.Validate(ctx, fullSink))
		wantJSON(p, p.notes(instance), asJSON(fullSink))

		described, err := instance.Describe(ctx, fullSink)
		rig.Must(p, err)
		wantJSON(p, asJSON(described), asJSON(abi.Described{Schema: &fullSink.Schema, ID: "id of " + awkward, RefersTo: []string{"a", "b\n"}}))
		described, err = instance.Describe(ctx, abi.Sink{})
		rig.Must(p, err)
		wantJSON(p, asJSON(described), "{}")

		var printed strings.Builder
		if rig.Must(p, instance.Read(ctx, abi.Sink{Name: "n"}, &printed)); printed.String() != "{\"name\":\"n\"}\nno line end" {
			p.Errorf("read printed %q", &printed)
		}

		opened, err := instance.Open(ctx, fullSink)
		rig.Must(p, err)
		wantJSON(p, asJSON(opened), asJSON(abi.Opened{Changelog: true, BucketBy: []int{1, 0}, Bucketing: awkward, Disposable: true, IdleMillis: 3600000}))
		epoch, abort := abi.Epoch{Number: math.MaxUint64, Stage: stageA, Mode: abi.Coordinated}, abi.Abort{Stages: []string{stageA, stageB}, Timeline: true}
		rig.Must(p, instance.BeginEpoch(ctx, epoch))
		committed, err := instance.Commit(ctx, fullCommit)
		if rig.Must(p, err); committed.Attempt != stageA {
			p.Errorf("the commit replied %v", committed)
		}
		rig.Must(p, instance.Settle(ctx))
		rig.Must(p, instance.Abort(ctx, abort))
		rig.Must(p, instance.Idle(ctx))
		notes, err := instance.Barrier(ctx, alteration(t))
		rig.Must(p, err)
		wantJSON(p, string(notes), asJSON(fullSink, epoch, fullCommit, "settle", abort, "idle")+
			`{"epoch":"8","stage":"`+stageB+`","mode":"local","alter":{"truncate":true,"drop":["old",`+asJSON(awkward)+`],"defaults":{"text":"new"},
			"add":{"columns":[{"name":"text","type":"varchar"}]}}} {"op":"Insert","values":{"text":"new"}}`)

		instance.Close()
		rig.WantWords(p, p.log.String(), "dropped <é")
	})
}

func TestTextWithNULIsRefused(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		for _, sink := range []abi.Sink{
			{Properties: props{"path": "a\x00b"}}, {Properties: props{"path\x00b": "a"}},
			{Schema: batch.Schema{Columns: []batch.Field{batch.Col("a\x00b", batch.Int32)}}},
		} {
			suite.WantError(p.T, p.start().Validate(p.Context(), sink), abi.InvalidConfig, "NUL")
		}
	})
}

func TestBuckets(t *testing.T) {
	longest, longer := strings.Repeat("x", 128), strings.Repeat("x", 129)
	digest := sha256.Sum256([]byte(longer))
	onEachEngine(t, func(p *probe) {
		rows := texts(p, "", "", "a", "a", "a", "b", longest, longer, longer, "a")
		runs, err := p.open(rows.Schema(), props{"bucketing": "text"}).Bucket(p.Context(), rows)
		rig.Must(p, err)
		want := []sandbox.Run{
			{Rows: 2, Value: []byte{}}, {Rows: 3, Value: []byte("a")}, {Rows: 1, Value: []byte("b")},
			{Rows: 1, Value: []byte(longest)}, {Rows: 2, Value: digest[:]}, {Rows: 1, Value: []byte("a")},
		}
		if !reflect.DeepEqual(runs, want) {
			p.Errorf("the runs are %v", runs)
		}
	})
}

func TestStatusesAndErrors(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		row := texts(p, "x")
		for i, kind := range []abi.ErrorKind{
			abi.Fatal, abi.InvalidConfig, abi.BadData, abi.TargetMismatch, abi.Denied, abi.Exhausted, abi.Retryable, abi.OutcomeUnknown, abi.Fenced, abi.Fatal,
		} {
			p.fails(row, props{"do": "fail", "kind": strconv.Itoa(i)}, kind, `writing: a "cause"`, "007")
		}
		for status, want := range map[string]bool{"0": false, "2": true} {
			if durable, err := p.open(row.Schema(), props{"do": "return", "status": status}).Write(p.Context(), row); err != nil || durable != want {
				p.Errorf("the status %s gives %t, %v", status, durable, err)
			}
		}
		p.fails(row, props{"do": "return", "status": "1"}, abi.Fatal, "returned 1 without saying why")
		p.fails(row, props{"do": "unconnected"}, abi.Fatal, "the socket is closed")
		p.fails(row, props{"do": "load", "path": filepath.Join(p.grants.Dirs[0], "none")}, abi.Fatal, "none: No such file")
		p.fails(row, props{"do": "load", "path": filepath.Join(p.TempDir(), "none")}, abi.Denied, "--allow-dir")
		_, err := p.do(row, props{"do": "mistype"})
		suite.WantError(p.T, err, abi.Fatal, "crashed", "SH_BOOLEAN")
		rig.WantWords(p, sandbox.Trace(err), "on_write", "sink_write", "at sinkhost-sdk/sinkhost.h:")
		p.fails(row, props{"do": "overflow"}, abi.Fatal, "crashed", "out of bounds")
	})
}

func TestMemoryDoesNotGrow(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		ctx := badrow.WithHandler(p.Context(), func(badrow.Row) error { return nil })
		rows, alter := parquetRows(t), alteration(t)
		instance := p.open(rows.Schema(), props{"do": "parquet", "path": filepath.Join(p.grants.Dirs[0], "file")})
		// Memory grows by pages of 64 KiB, so this would show a leak of 16 bytes in a call.
		after := func(rounds int) int64 {
			for round := range rounds {
				rig.Must(p, instance.BeginEpoch(ctx, alter))
				_, err := instance.Commit(ctx, fullCommit)
				rig.Must(p, err)
				if round%8 == 0 {
					_, err = instance.Write(ctx, rows)
					rig.Must(p, err)
				}
				p.notes(instance)
			}
			return p.counters.Memory.Load()
		}
		if warm, later := after(20), after(4200); warm == 0 || later != warm {
			p.Errorf("memory went from %d to %d bytes", warm, later)
		}
	})
}

// The manual's connector has few callbacks, so it also shows what the SDK does without the others.
func TestTheManualsConnector(t *testing.T) {
	built.NeedToolchain(t, "c")
	manual, err := os.ReadFile("../README.md")
	rig.Must(t, err)
	_, source, _ := strings.Cut(string(manual), "```c\n")
	source, _, _ = strings.Cut(source, "```")
	manifest, err := os.ReadFile("testdata/probe/connector.yaml")
	rig.Must(t, err)
	dir := t.TempDir()
	for name, text := range (props{"main.c": source, "connector.yaml": string(manifest), "compile_flags.txt": "-Wextra\n-Werror\n"}) {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file, err := kit.Build(t.Context(), dir, "", t.Output())
	rig.Must(t, err)

	runOnEachEngine(t, file, func(p *probe) {
		ctx, schema := p.Context(), suite.Columns("note varchar")
		p.sees(suite.Batch(p, schema, suite.Insert("hello")), nil, "")
		rig.WantWords(p, p.log.String(), "msg=hello")
		p.fails(suite.Batch(p, schema, suite.Insert("a"), suite.Insert(nil)), nil, abi.BadData, "row 2", `column "note": it is NULL`)
		suite.WantError(p.T, p.start().Validate(ctx, abi.Sink{Name: "n"}), abi.InvalidConfig, "the sink n needs")

		instance := p.open(&schema, nil)
		rig.Must(p, instance.BeginEpoch(ctx, abi.Epoch{}))
		rig.Must(p, instance.Settle(ctx))
		rig.Must(p, instance.Idle(ctx))
		suite.WantError(p.T, p.start().Read(ctx, abi.Sink{}, p.Output()), abi.Unsupported)
		suite.WantError(p.T, p.start().Abort(ctx, abi.Abort{}), abi.Fatal, "no callback `abort`")
		_, err := p.start().Commit(ctx, fullCommit)
		suite.WantError(p.T, err, abi.Fatal, "no callback `commit`")
		_, err = instance.Barrier(ctx, abi.Epoch{Mode: abi.Coordinated})
		suite.WantError(p.T, err, abi.Fatal, "no callback `barrier`")
	})
}
