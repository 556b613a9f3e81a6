package journal

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
)

// Skip gives an epoch up on an operator's order. Its staged data becomes garbage, and a client's
// commit of it is answered from then on. The epoch is either the prepared one, or one whose commit
// the journal refuses.
func (tl *Timeline) Skip(ctx context.Context, epoch uint64) error {
	now := tl.journal.dialect.now
	return tl.journal.transact(ctx, func(t *txn) error {
		h, err := tl.lockHead(t)
		if err != nil || tl.skipped(t, epoch) {
			return err
		}
		switch prepared := tl.prepared(t, h); {
		case prepared == nil:
			t.exec(`UPDATE sinkhost_sinks SET commits = $2 WHERE timeline = $1`, tl.ID, h.commits+1)
			t.exec(`INSERT INTO sinkhost_commits (timeline, number, epoch, state, changed_at) VALUES ($1, $2, $3, 'skipped', `+now+`)`,
				tl.ID, h.commits+1, stored(epoch))
			t.exec(`UPDATE sinkhost_stages SET state = 'skipped', changed_at = `+now+`
				WHERE timeline = $1 AND settled IS NULL AND state = 'inflight' AND epoch = $2`, tl.ID, stored(epoch))
		case prepared.Epoch != epoch:
			return abi.Errorf(abi.TargetMismatch, "the epoch that the sink is stuck on is %d, not %d", prepared.Epoch, epoch)
		default:
			tl.conclude(t, prepared, Skipped)
			t.exec(`UPDATE sinkhost_stages SET state = 'skipped', changed_at = `+now+`
				WHERE timeline = $1 AND settled IS NULL AND state = 'prepared'`, tl.ID)
			tl.advance(t, prepared)
		}
		return nil
	})
}

func (tl *Timeline) skipped(t *txn, epoch uint64) bool {
	return t.one(`SELECT 1 FROM sinkhost_commits WHERE timeline = $1 AND epoch = $2 AND state = 'skipped'`, args(tl.ID, stored(epoch)), new(int))
}

// Skipped reports whether an operator has given the epoch up.
func (tl *Timeline) Skipped(ctx context.Context, epoch uint64) (skipped bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		skipped = tl.skipped(t, epoch)
		return nil
	})
	return skipped, err
}

// CheckUnused refuses if any living host is seen to be using the sink.
func (tl *Timeline) CheckUnused(ctx context.Context) error {
	live := tl.journal.liveHosts()
	return tl.journal.transact(ctx, func(t *txn) error {
		if t.one(`SELECT 1 FROM sinkhost_sinks WHERE timeline = $1 AND (coordinator IN `+live+` OR EXISTS
			(SELECT 1 FROM sinkhost_stages WHERE timeline = $1 AND settled IS NULL AND writer IN `+live+`))`, args(tl.ID), new(int)) {
			return abi.Errorf(abi.TargetMismatch, "the sink has a stream open; stop its client first")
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
