package main

import (
	"bytes"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

const stagedCount = "SELECT count(*) FROM _sinkhost_staged"

func keylessFixture(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, abi.Coordinated, "CREATE TABLE t (n int)", schemaOf("n int32"))
}

func (f *fixture) commit(epoch uint64, stages ...abi.Stage) error {
	_, err := f.coord().Commit(epoch, stages...)
	return err
}

func TestRowsAppearAtTheCommitAndOnce(t *testing.T) {
	f := keylessFixture(t)
	f.write(0, ins(1))
	f.write(0, ins(2))
	f.write(1, ins(3))
	stages := f.stage()
	f.write(1, ins(4))
	f.want("TABLE t")
	f.reopen()
	first, err := f.coord().Commit(math.MaxUint64, stages...)
	f.must(err)
	applied := f.Rows("SELECT attempt FROM _sinkhost_commits")[0]
	f.reopen()
	repeat, err := f.coord().Commit(math.MaxUint64, stages[1], stages[0])
	f.must(err)
	if first.Attempt != "" || repeat.Attempt != applied {
		t.Errorf("attempts are %q and %q, want none and %q", first.Attempt, repeat.Attempt, applied)
	}
	f.want("TABLE t", "1", "2", "3")
	f.want(stagedCount, "1")
}

func TestCommitBehindTheMarkerFailsAndDeletesNothing(t *testing.T) {
	f := keylessFixture(t)
	f.write(0, ins(1))
	late := f.stage()
	f.send(ins(2))
	for _, epoch := range []uint64{1, 2} {
		wantError(t, f.commit(epoch, late...), abi.Fatal, "epoch 2 as committed")
	}
	f.want("TABLE t", "2")
	f.want(stagedCount, "1")
}

func TestMissingOrDamagedStagingFailsAndDeletesNothing(t *testing.T) {
	for _, c := range []struct{ damage, want, left string }{
		{"DELETE FROM _sinkhost_staged WHERE seq = 1", "missing", "2"},
		{"UPDATE _sinkhost_staged SET seq = 7 WHERE seq = 1", "missing", "3"},
		{"UPDATE _sinkhost_staged SET batch = substring(batch FOR 50) WHERE seq = 1", "damaged", "3"},
		{"UPDATE _sinkhost_commits SET format = 2", "format", "3"},
	} {
		t.Run(c.damage, func(t *testing.T) {
			f := keylessFixture(t)
			f.coord()
			f.write(0, ins(1))
			f.write(1, ins(2))
			f.write(1, ins(3))
			f.Exec(c.damage)
			wantError(t, f.checkpoint(), abi.Fatal, c.want)
			f.want("TABLE t")
			f.want(stagedCount, c.left)
		})
	}
}

func TestBadMetadataIsRefused(t *testing.T) {
	f := keylessFixture(t)
	f.write(0, ins(1))
	stage := f.stage()[0]
	for metadata, want := range map[string]string{
		"": "missing", "{": "damaged", `{"format":1,"pieces":1}`: "damaged",
		string(bytes.Replace(stage.Metadata, []byte(`"format":1`), []byte(`"format":2`), 1)): "format 2",
	} {
		wantError(t, f.commit(1, abi.Stage{ID: stage.ID, Epoch: 1, Metadata: []byte(metadata)}), abi.Fatal, want)
	}
	wantError(t, f.commit(1, stage, stage), abi.Fatal, "twice")
	f.must(f.commit(1, stage, abi.Stage{ID: "of a local writer", Epoch: 1}))
	f.want("TABLE t", "1")
}

// directCoordinator opens a coordinator of a generation that sinktest would not give out.
func (f *fixture) directCoordinator(generation uint64) (sdk.Coordinator, error) {
	sink := &sdk.Sink{Sink: f.host.Sink}
	sink.Generation = generation
	c, err := factory{}.NewCoordinator(f.t.Context(), sink)
	if err == nil {
		f.t.Cleanup(func() { _ = c.Close() })
	}
	return c, err
}

func TestOnlyLocalRowsAreReportedDurable(t *testing.T) {
	f := keylessFixture(t)
	w, err := factory{}.NewWriter(t.Context(), &sdk.Sink{Sink: f.host.Sink})
	f.must(err)
	defer w.Close()
	for i, mode := range []abi.CommitMode{abi.Local, abi.Coordinated, abi.Local} {
		epoch := abi.Epoch{Stage: strings.Repeat("a", i+1), Mode: mode}
		f.must(w.BeginEpoch(t.Context(), epoch))
		f.must(w.Write(t.Context(), f.batch(ins(i))))
		if durable := w.(sdk.DurableWriter).Durable(); durable != (mode == abi.Local) {
			t.Errorf("durable = %t in %s mode", durable, mode)
		}
		_, err := w.Barrier(t.Context(), epoch)
		f.must(err)
	}
	f.want("TABLE t", "0", "2")
}

func TestNewerCoordinatorFencesTheOlder(t *testing.T) {
	f := keylessFixture(t)
	older := f.coord()
	f.write(0, ins(1))
	stage := f.stage()[0]
	f.coordinator = nil
	f.coord()
	_, err := older.Commit(1, stage)
	wantError(t, err, abi.Fenced, "generation 2")
	wantError(t, older.Abort(abi.Abort{Stages: []string{stage.ID}}), abi.Fenced)
	_, err = f.directCoordinator(1)
	wantError(t, err, abi.Fenced)
	f.want("TABLE t")
	f.must(f.commit(1, stage))
	f.want("TABLE t", "1")
}

func TestAbort(t *testing.T) {
	f := keylessFixture(t)
	aborter, err := f.directCoordinator(0)
	f.must(err)
	f.must(aborter.Abort(t.Context(), abi.Abort{Stages: []string{"unknown"}, Timeline: true}))
	f.want("SELECT to_regclass('_sinkhost_staged')", "NULL")

	f.coord()
	for w := range 4 {
		f.write(w, ins(w))
	}
	stages := f.stage()
	for range 2 {
		f.must(f.coord().Abort(abi.Abort{Stages: []string{stages[0].ID, "unknown"}}))
		f.must(aborter.Abort(t.Context(), abi.Abort{Stages: []string{stages[1].ID}}))
	}
	f.want(stagedCount, "2")
	wantError(t, f.commit(1, stages[1], stages[2]), abi.Fatal, "missing")
	f.must(f.commit(1, stages[2]))
	f.want("TABLE t", "2")

	other := fixtureIn(t, f.TestDatabase, abi.Coordinated, "", f.host.Sink.Schema)
	other.send(ins(5))
	other.write(0, ins(6))
	f.Exec("DROP TABLE t")
	f.must(aborter.Abort(t.Context(), abi.Abort{Timeline: true}))
	f.want("SELECT timeline FROM _sinkhost_staged UNION ALL SELECT timeline FROM _sinkhost_commits", other.host.Sink.Timeline, other.host.Sink.Timeline)
}

func TestEpochsApplyInOrderWhateverTheSinkLooksLikeNow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, a text, b int)", schemaOf("id int32 key, a varchar"))
	f.write(1, ins(1, "first"), ins(2, "first"))
	stages := f.stage()
	f.write(0, ins(1, "second"), del(2, "first"))
	stages = append(f.stage(), stages...)
	f.reopen()
	f.host.Sink.Schema = schemaOf("b int64, id int64 key")
	f.write(0, ins(3, 1))
	f.must(f.commit(3, append(f.stage(), stages...)...))
	f.want("TABLE t", "1|second|3")
}

func TestKeyThatMovesBetweenWritersSurvives(t *testing.T) {
	for name, extra := range map[string]string{"plain": "", "referenced": "CREATE TABLE child (id int REFERENCES t)", "unique": "CREATE UNIQUE INDEX ON t (v)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, v text);"+extra, schemaOf("id int32 key, v varchar"))
			f.send(ins(1, "old 1"), ins(2, "old 2"))
			f.write(0, ins(1, "a1"), del(2, "old 2"), ins(3, "a3"), ins(4, "a4"), ins(5, "a5"))
			f.write(1, del(1, "old 1"), ins(2, "b2"), ins(3, "b3"), ins(4, "b4"), ins(6, "b6"))
			f.write(0, del(4, "a4"), del(5, "a5"))
			f.write(1, del(3, "b3"), del(6, "b6"), ins(6, "again"))
			f.must(f.checkpoint())
			f.want("TABLE t", "1|a1", "2|b2", "3|a3", "4|b4", "6|again")
			f.want(stagedCount, "0")
		})
	}
}

func TestUniqueValuesMoveBetweenWriters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE)", schemaOf("id int32 key, code varchar"))
	f.send(ins(1, "x"), ins(3, "y"))
	f.write(0, ins(2, "x"), del(3, "y"))
	f.write(1, ins(4, "y"), del(1, "x"))
	f.must(f.checkpoint())
	f.want("TABLE t", "2|x", "4|y")

	f.host.SetAside = true
	f.write(0, ins(6, "y"), ins(2, "z"), ins(8, "w"))
	f.write(1, ins(4, "w"), ins(5, "x"))
	f.must(f.checkpoint())
	f.want("TABLE t", "2|z", "4|w", "5|x", "6|y")
	f.wantRejected("8 code")
}

func TestParentsAndChildrenFromDifferentWriters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)", schemaOf("id int32, parent int32"))
	f.write(0, ins(2, 1), ins(4, 3))
	f.write(1, ins(1, nil), ins(3, 2), ins(5, 4))
	f.must(f.checkpoint())
	f.want("SELECT count(*) FROM t", "5")
}

func TestBadKeyAmongSeveralWritersIsRejectedOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (at inet PRIMARY KEY)", schemaOf("at varchar key"))
	f.host.SetAside = true
	f.write(0, ins("::1"), ins("nonsense"), ins("::2"))
	f.write(1, del("rubbish"), del("::2"))
	f.must(f.checkpoint())
	f.want("TABLE t", "::1", "::2")
	f.wantRejected("nonsense at", "rubbish at")
}

func TestKeysThatCannotBeComparedFailTheCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY)", schemaOf("id int32 key"))
	f.write(0, ins(1))
	f.write(1, del(1))
	f.Exec("ALTER TABLE _sinkhost_staged ADD CONSTRAINT in_the_way CHECK (seq >= 0)")
	wantError(t, f.checkpoint(), abi.BadData, "in_the_way")
	f.want(stagedCount, "2")
}

func TestEpochLargerThanWhatACommitKeepsInMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, v text)", schemaOf("id int32 key, v varchar"))
	large := strings.Repeat("0123456789", 1<<20)
	for id := range 8 {
		f.write(id%2, ins(id, large), del(id^1, ""))
	}
	f.must(f.checkpoint())
	f.want("SELECT count(*) FROM t WHERE v = repeat('0123456789', 1 << 20)", "8")
}

func TestStagingTablesOfAnAdministrator(t *testing.T) {
	f := keylessFixture(t)
	f.asRole("GRANT INSERT ON t TO ROLE; CREATE SCHEMA sinkhost; GRANT USAGE ON SCHEMA sinkhost TO ROLE")
	f.set("staging.schema", "sinkhost")
	f.mode = abi.Local
	f.send(ins(1))
	f.reopen()
	f.mode, f.host.Sink.Mode = abi.Coordinated, abi.Coordinated
	wantError(t, f.host.Validate(), abi.TargetMismatch, "_sinkhost_staged", "CREATE privilege", "staging.schema")

	manual, err := os.ReadFile("../../docs/connectors/postgres.md")
	f.must(err)
	_, script, _ := strings.Cut(string(manual), "```sql\nCREATE TABLE sinkhost.")
	script, _, _ = strings.Cut(script, "```")
	f.Exec("CREATE TABLE sinkhost." + strings.ReplaceAll(script, "TO app", "TO "+f.host.Sink.Properties["user"]))
	f.must(f.host.Validate())
	f.send(ins(2))
	f.want("TABLE t", "1", "2")

	f.Exec("ALTER TABLE sinkhost._sinkhost_commits SET UNLOGGED")
	wantError(t, f.host.Validate(), abi.TargetMismatch, "_sinkhost_commits", "logged")
}
