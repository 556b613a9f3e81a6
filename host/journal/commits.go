package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

// ErrRefused is in the chain of the error for a commit that breaks the rules of the timeline.
var ErrRefused = errors.New("cannot commit")

func refuse(epoch uint64, format string, values ...any) error {
	return fmt.Errorf("%w epoch %d: %s", ErrRefused, epoch, fmt.Sprintf(format, values...))
}

// Commit is a prepared commit. A timeline has at most one, and it is the latest.
type Commit struct {
	Epoch uint64
	// Stages are sorted by epoch, and in the same order each time they are read.
	Stages []abi.Stage
	// Stagers lists the modules that staged them.
	Stagers []Stager
	number  int64
}

func (tl *Timeline) lockAs(t *txn, generation uint64) (head, error) {
	h, err := tl.lockHead(t)
	if err == nil && h.generation != generation {
		err = abi.Errorf(abi.Fenced, "a newer coordinator has taken over (generation %d; this one is %d)", h.generation, generation)
	}
	return h, err
}

// Prepare decides on a commit of the given stages, and returns the work that must be done next:
//
//   - an older commit that is still prepared, and own = false: finish it and ask again;
//   - the same for its first epochs alone, if their formats do not mix with those of the rest;
//   - this commit, now prepared;
//   - nil, for a repeat of what is committed.
func (tl *Timeline) Prepare(ctx context.Context, generation, epoch uint64, ids []string) (next *Commit, own bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) (err error) {
		next, own, err = tl.prepare(t, generation, epoch, ids)
		return err
	})
	return next, own, err
}

func (tl *Timeline) prepare(t *txn, generation, epoch uint64, ids []string) (next *Commit, own bool, err error) {
	h, err := tl.lockAs(t, generation)
	if err != nil {
		return nil, false, err
	}
	if next = tl.prepared(t, h); next != nil {
		return next, false, nil
	}
	fresh, err := tl.uncommitted(t, h, epoch, ids)
	if err != nil || h.passed(epoch) {
		return nil, true, err
	}
	start := mixedStart(fresh)
	if own = len(start) == len(fresh); !own && len(start) == 0 {
		return nil, true, refuse(epoch, "the stages of epoch %d are in formats that no one version reads", fresh[0].epoch)
	} else if !own {
		epoch = start[len(start)-1].epoch
	}
	for _, stage := range start {
		// Only its own writer can have rolled it back since it was read, before handing it out.
		if t.exec(`UPDATE sinkhost_stages SET state = 'prepared', commit_epoch = $2, changed_at = `+tl.journal.dialect.now+`
			WHERE id = $1 AND state = 'inflight'`, stage.id, stored(epoch)) == 0 {
			return nil, own, refuse(epoch, "stage %s was rolled back", stage.id)
		}
	}
	h.commits++
	t.exec(`UPDATE sinkhost_sinks SET commits = $2 WHERE timeline = $1`, tl.ID, h.commits)
	t.exec(`INSERT INTO sinkhost_commits (timeline, number, epoch, state, changed_at)
		VALUES ($1, $2, $3, 'prepared', `+tl.journal.dialect.now+`)`, tl.ID, h.commits, stored(epoch))
	return tl.prepared(t, h), own, nil
}

// uncommitted returns the stages that a commit at epoch would publish, or why there can be none.
func (tl *Timeline) uncommitted(t *txn, h head, epoch uint64, ids []string) (fresh []freshStage, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		var state State
		var staged epochColumn
		var by stagerColumns
		found := t.one(`SELECT state, epoch, module, formats FROM sinkhost_stages WHERE id = $1 AND timeline = $2`,
			args(id, tl.ID), &state, &staged, &by.digest, &by.formats)
		switch {
		case !found:
			return nil, refuse(epoch, "the journal does not know stage %s; it remembers the last %d commits", id, tl.journal.history)
		case state == Committed || state == Skipped:
		case h.passed(epoch):
			return nil, refuse(epoch, "epoch %d is already committed, and stage %s was not part of any commit", h.last.value, id)
		case state != Inflight:
			return nil, refuse(epoch, "the data of stage %s, of epoch %d, was rolled back", id, staged.value)
		case h.passed(staged.value):
			return nil, refuse(epoch, "stage %s is of epoch %d, and epoch %d is already committed without it", id, staged.value, h.last.value)
		case staged.value > epoch:
			return nil, refuse(epoch, "stage %s is of the later epoch %d", id, staged.value)
		default:
			fresh = append(fresh, freshStage{id, staged.value, by})
		}
	}
	return fresh, nil
}

// Pending returns the commit that is prepared and not known to have succeeded, if there is one.
func (tl *Timeline) Pending(ctx context.Context, generation uint64) (commit *Commit, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		h, err := tl.lockAs(t, generation)
		commit = tl.prepared(t, h)
		return err
	})
	return commit, err
}

func (tl *Timeline) prepared(t *txn, h head) *Commit {
	var epoch epochColumn
	if !t.one(`SELECT epoch FROM sinkhost_commits WHERE timeline = $1 AND number = $2 AND state = 'prepared'`, args(tl.ID, h.commits), &epoch) {
		return nil
	}
	commit := &Commit{Epoch: epoch.value, number: h.commits}
	var stage abi.Stage
	var by stagerColumns
	t.each(`SELECT id, epoch, metadata, module, formats FROM sinkhost_stages WHERE timeline = $1 AND settled IS NULL AND state = 'prepared'`,
		args(tl.ID), args(&stage.ID, &epoch, &stage.Metadata, &by.digest, &by.formats), func() {
			stage.Epoch = epoch.value
			commit.Stages = append(commit.Stages, stage)
			if !slices.ContainsFunc(commit.Stagers, func(s Stager) bool { return s.Digest == by.digest }) {
				commit.Stagers = append(commit.Stagers, by.stager())
			}
		})
	slices.SortFunc(commit.Stages, func(a, b abi.Stage) int { return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.ID, b.ID)) })
	return commit
}

// Finish records that the target holds the commit, applied by the given attempt, and returns the
// garbage. Any generation may say so, since it is true whoever learned it.
func (tl *Timeline) Finish(ctx context.Context, commit *Commit, attempt string) (garbage []Garbage, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		if _, err := tl.lockHead(t); err != nil {
			return err
		}
		if tl.conclude(t, commit, Committed) {
			const unsettled = `(SELECT id FROM sinkhost_stages WHERE timeline = $1 AND settled IS NULL AND state = 'prepared')`
			t.exec(`UPDATE sinkhost_dead_letters SET kept = 1
				WHERE timeline = $1 AND kept = 0 AND (origin = $2 OR origin IN `+unsettled+`)`, tl.ID, attempt)
			t.exec(`DELETE FROM sinkhost_dead_letters WHERE fed_by IN `+unsettled, tl.ID)
			t.exec(`UPDATE sinkhost_stages SET state = 'committed', settled = $2, metadata = NULL, changed_at = `+tl.journal.dialect.now+`
				WHERE timeline = $1 AND settled IS NULL AND state = 'prepared'`, tl.ID, commit.number)
			tl.advance(t, commit)
		}
		garbage = tl.garbage(t)
		return nil
	})
	return garbage, err
}

// conclude reports whether the commit was still prepared.
func (tl *Timeline) conclude(t *txn, commit *Commit, state State) bool {
	return t.exec(`UPDATE sinkhost_commits SET state = $3, changed_at = `+tl.journal.dialect.now+`
		WHERE timeline = $1 AND number = $2 AND state = 'prepared'`, tl.ID, commit.number, string(state)) == 1
}

// advance moves the timeline past a concluded commit: what it left out is rolled back, and what
// falls out of the history is pruned.
func (tl *Timeline) advance(t *txn, commit *Commit) {
	epoch, forgotten := stored(commit.Epoch), commit.number-tl.journal.history
	t.exec(`UPDATE sinkhost_sinks SET last_committed = $2 WHERE timeline = $1`, tl.ID, epoch)
	t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
		WHERE timeline = $1 AND settled IS NULL AND state IN ('requested', 'inflight') AND mode = 'coordinated' AND epoch <= $2`, tl.ID, epoch)
	t.exec(`DELETE FROM sinkhost_dead_letters WHERE timeline = $1 AND kept = 0 AND at_commit = 1`, tl.ID)
	if forgotten > 0 {
		t.exec(`DELETE FROM sinkhost_stages WHERE timeline = $1 AND settled <= $2`, tl.ID, forgotten)
		t.exec(`DELETE FROM sinkhost_commits WHERE timeline = $1 AND number <= $2`, tl.ID, forgotten)
	}
}

// Failed notes, for operators, why the commit is still prepared. If void is not empty it names an
// attempt that surely had no effect, whose rejected rows would only pile up while the commit is stuck.
func (tl *Timeline) Failed(ctx context.Context, commit *Commit, cause error, void string) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		t.exec(`UPDATE sinkhost_commits SET failure = $3 WHERE timeline = $1 AND number = $2 AND state = 'prepared'`,
			tl.ID, commit.number, []byte(cause.Error()))
		t.exec(`DELETE FROM sinkhost_dead_letters WHERE timeline = $1 AND kept = 0 AND at_commit = 1 AND origin = $2`, tl.ID, void)
		return nil
	})
}
