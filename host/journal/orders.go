package journal

import (
	"context"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

// Skip gives an epoch up on an operator's order, and returns how many staged rows that loses. Its
// data becomes garbage, and a client's commit of it is answered from then on.
//
// The epoch must be the prepared one. With force it may be any other, for a commit that the journal
// refuses and so has no record of.
func (tl *Timeline) Skip(ctx context.Context, epoch uint64, force bool) (rows int64, err error) {
	now := tl.journal.dialect.now
	err = tl.journal.transact(ctx, func(t *txn) error {
		h, err := tl.lockHead(t)
		if err != nil {
			return err
		}
		giveUp := func(which string, values ...any) {
			var n int64
			rows = 0
			t.each(`UPDATE sinkhost_stages SET state = 'skipped', changed_at = `+now+`
				WHERE timeline = $1 AND settled IS NULL AND `+which+` RETURNING row_count`, append(args(tl.ID), values...), args(&n), func() { rows += n })
		}
		prepared, again := tl.prepared(t, h), tl.skipped(t, epoch)
		switch {
		case prepared != nil && prepared.Epoch == epoch:
			tl.conclude(t, prepared, Skipped)
			giveUp(`state = 'prepared'`)
			tl.advance(t, prepared)
		case again && !force:
		case prepared != nil:
			return abi.Errorf(abi.TargetMismatch, "the epoch that the sink is stuck on is %d, not %d", prepared.Epoch, epoch)
		case !force:
			return abi.Errorf(abi.TargetMismatch, "no commit of the sink is prepared, so none is stuck at the target; if the host refuses a client's commit of epoch %d, give that up with --force", epoch)
		default:
			giveUp(`state = 'inflight' AND epoch = $2`, stored(epoch))
			if !again {
				t.exec(`UPDATE sinkhost_sinks SET commits = $2 WHERE timeline = $1`, tl.ID, h.commits+1)
				t.exec(`INSERT INTO sinkhost_commits (timeline, number, epoch, state, changed_at) VALUES ($1, $2, $3, 'skipped', `+now+`)`,
					tl.ID, h.commits+1, stored(epoch))
			}
		}
		return nil
	})
	return rows, err
}

func (tl *Timeline) skipped(t *txn, epoch uint64) bool {
	return t.one(`SELECT 1 FROM sinkhost_commits WHERE timeline = $1 AND epoch = $2 AND state = 'skipped'`, args(tl.ID, stored(epoch)), new(int))
}

// Skipped reports whether an operator's skip covers a commit. It does not cover rows that are still
// staged, such as ones written after it: answering for those would lose them.
func (tl *Timeline) Skipped(ctx context.Context, epoch uint64, ids []string) (skipped bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		skipped = tl.skipped(t, epoch) && !slices.ContainsFunc(ids, func(id string) bool {
			return t.one(`SELECT 1 FROM sinkhost_stages WHERE id = $1 AND state = 'inflight'`, args(id), new(int))
		})
		return nil
	})
	return skipped && err == nil, err
}

// CheckUnused refuses if any living host is seen to be using the sink, or a pipeline's positions depend on it.
func (tl *Timeline) CheckUnused(ctx context.Context) error {
	live := tl.journal.liveHosts()
	return tl.journal.transact(ctx, func(t *txn) error {
		if t.one(`SELECT 1 FROM sinkhost_sinks WHERE timeline = $1 AND (coordinator IN `+live+` OR EXISTS
			(SELECT 1 FROM sinkhost_stages WHERE timeline = $1 AND settled IS NULL AND writer IN `+live+`))`, args(tl.ID), new(int)) {
			return abi.Errorf(abi.TargetMismatch, "the sink has a stream open; stop its client first")
		} else if pipeline := tl.awaited(t); pipeline != "" {
			return abi.Errorf(abi.TargetMismatch, "pipeline %q has a checkpoint that waits for this sink; run that pipeline first, or terminate it", pipeline)
		}
		return nil
	})
}

// RollBackAll rolls back every stage that no commit has, on an operator's order, and returns the
// garbage.
func (tl *Timeline) RollBackAll(ctx context.Context) (garbage []Garbage, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		_, err := tl.lockHead(t)
		t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
			WHERE timeline = $1 AND settled IS NULL AND state IN ('requested', 'inflight')`, tl.ID)
		garbage = tl.garbage(t)
		return err
	})
	return garbage, err
}

// Forget removes the timeline with its history and dead letters.
func (tl *Timeline) Forget(ctx context.Context) error {
	return tl.journal.exec(ctx, `DELETE FROM sinkhost_sinks WHERE timeline = $1`, tl.ID)
}
