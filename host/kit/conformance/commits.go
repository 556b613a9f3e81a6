package conformance

import (
	"errors"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// synced stands in for the power failure that the kit cannot cause.
func synced(t *trial) {
	tb := t.notesTable(t.plainType())
	watch := func(export string, work func()) (files bool) {
		tb.meddler.arm(sandbox.Kill, 0)
		work()
		steps, _ := tb.meddler.disarm()
		written := slices.IndexFunc(steps, func(s step) bool {
			return s.effect == wasi.ChangesFiles && s.export != abi.ExportOpen && s.function != "path_unlink_file" && s.function != "path_remove_directory"
		})
		if written < 0 || slices.ContainsFunc(steps, func(s step) bool { return s.effect == wasi.Sends }) {
			return false
		}
		syncs := func(from int, effect wasi.Effect) bool {
			return slices.ContainsFunc(steps[from:], func(s step) bool { return s.effect == effect })
		}
		filled := slices.IndexFunc(steps, func(s step) bool {
			return s.effect == wasi.ChangesFiles && s.export != abi.ExportOpen && !strings.HasPrefix(s.function, "path_")
		})
		switch {
		case slices.ContainsFunc(steps, func(s step) bool { return s.effect == wasi.SyncsFiles && s.function == "path_open" }):
		case !syncs(written, wasi.SyncsFiles) && !syncs(written, wasi.SyncsFolder):
			t.fail("%s answered after %s and without any fd_sync, so a power failure would lose acknowledged rows", export, steps[written].function)
		case filled >= 0 && !syncs(filled, wasi.SyncsFiles):
			t.fail("%s answered after %s and had synced only a folder, so a power failure would leave the file without its bytes", export, steps[filled].function)
		}
		return true
	}
	var stage abi.Stage
	files := watch(abi.ExportBarrier, func() { stage = tb.stage(change.Notes(0, 3, "row")) })
	files = watch(abi.ExportCommit, func() { t.must(tb.commit(stage)) }) || files
	if !files {
		t.skip("the rows do not go into files")
	}
}

func onlyCommitted(t *trial) {
	tb := t.notesTable(t.plainType())
	first, second := change.Notes(0, 3, "first"), change.Notes(3, 6, "second")
	abandoned := tb.stage(change.Notes(100, 103, "aborted"))
	early, late := tb.stage(first), tb.stage(second)
	tb.want("before any commit")
	tb.close()
	t.must(tb.writer.connect())
	tb.generation++
	for range 2 {
		t.must(tb.abort(abi.Abort{Stages: []string{abandoned.ID, randomid.New()}}))
	}
	tb.want("after sink_drop, new instances and an abort, and before any commit")
	tb.publish(early)
	tb.want("after a commit of the first of two staged epochs", first...)
	tb.restart()
	tb.publish(late)
	tb.want("after a restart and a commit of the second", slices.Concat(first, second)...)
	t.must(tb.abort(abi.Abort{Stages: []string{}, Timeline: true}))
	tb.want("after the timeline was ended", slices.Concat(first, second)...)
}

func repeatedCommit(t *trial) {
	tb := t.notesTable(t.plainType())
	rows := change.Notes(0, 9, "row")
	tb.deliver(rows[:3])
	stages := []abi.Stage{tb.stage(rows[3:6]), tb.stage(rows[6:])}
	t.must(tb.commit(stages...))
	t.must(tb.commit(stages...))
	tb.want("after a commit was repeated on the same coordinator", rows...)
	tb.restart()
	tb.publish(stages...)
	tb.want("after a commit was repeated on a new coordinator", rows...)
}

// missingStage takes a stage away by aborting it, which a host never does before its commit.
func missingStage(t *trial) {
	tb := t.notesTable(t.plainType())
	rows := change.Notes(0, 3, "row")
	stage := tb.stage(rows)
	t.must(tb.abort(abi.Abort{Stages: []string{stage.ID}}))
	tb.patience = 0
	if err := tb.commit(stage); errors.Is(err, sandbox.ErrCrashed) {
		t.must(err)
	} else if err == nil {
		tb.want("after a commit succeeded whose stage had been removed", rows...)
	}
}

func deposed(t *trial) {
	tb := t.notesTable(t.plainType())
	rows := change.Notes(0, 9, "row")
	tb.depose(rows[:3], rows[3:6], rows[6:], rows)
}

// deposedUpserts finds the connector that keeps no marker for them, since they can be repeated. That holds
// only until their keys have changed again.
func deposedUpserts(t *trial) {
	first, repeated := change.Notes(0, 1, "first"), change.Notes(1, 3, "old")
	later := changes{change.From(1, "old"), change.To(1, "new"), change.Delete(2, "old")}
	t.notesTable(t.keyedType()).depose(first, repeated, later, changes{first[0], change.Insert(1, "new")})
}

// depose has one coordinator commit first and its successor the rest, after which the former wakes up.
func (tb *table) depose(first, repeated, later, due changes) {
	tb.deliver(first)
	old := tb.coordinator
	defer release(&old, nil)
	tb.coordinator = nil
	tb.generation++
	stage := tb.stage(repeated)
	tb.publish(stage)
	tb.deliver(later)
	switch err := tb.commitOn(old, []abi.Stage{stage}); {
	case errors.Is(err, sandbox.ErrCrashed):
		tb.must(err)
	case abi.KindOf(err) != abi.Fenced:
		tb.note("the target does not fence")
	}
	tb.want("after a paused coordinator woke up and made a commit that its successor had made two commits ago", due...)
}

func newTimeline(t *trial) {
	tb := t.notesTable(t.plainType())
	rows := change.Notes(0, 6, "row")
	tb.generation = 5
	tb.deliver(rows[:2])
	tb.deliver(rows[2:4])
	tb.close()
	tb.sink.Timeline, tb.epoch, tb.generation = randomid.New(), firstEpoch-1, 1
	tb.deliver(rows[4:])
	tb.want("after a new timeline began again at the first epoch and generation", rows...)
}
