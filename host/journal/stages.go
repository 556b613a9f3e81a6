package journal

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
)

// State is how far a stage or a commit has come.
//
//	requested ─► inflight ─► prepared ─► committed
//	    └───────────┴─► rolled_back └──► skipped
type State string

// The states. Each step is a compare-and-set, made before the target is touched.
const (
	// Requested: a writer has the id and may be staging under it.
	Requested State = "requested"
	// Inflight: the data is staged, and a client may hold its metadata.
	Inflight State = "inflight"
	// Prepared: a commit has it, and will be repeated until it succeeds.
	Prepared State = "prepared"
	// Committed: the target has made it visible.
	Committed State = "committed"
	// RolledBack: it can never be committed, and is to be removed from the target.
	RolledBack State = "rolled_back"
	// Skipped: an operator gave it up. It is removed like a rolled back stage, but its commit is
	// answered as if it had succeeded.
	Skipped State = "skipped"
)

// Request is a writer's request for a stage.
type Request struct {
	Epoch  abi.Epoch
	Stager Stager
	// Finished, if set, names a local stage of the same writer that needs no more thought.
	Finished string
	// Evict, if set, is the digest of a version that has failed the sink. Its open stages give way.
	Evict string
	// Overtake allows the stage beside those of earlier epochs that do not mix with it.
	Overtake bool
}

// Request records a stage before anything is written under its id. Its error may be a *Blocked.
func (tl *Timeline) Request(ctx context.Context, r Request) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		if r.Epoch.Mode == abi.Coordinated {
			if err := tl.admit(t, r); err != nil {
				return err
			}
		}
		if r.Finished != "" {
			t.exec(`DELETE FROM sinkhost_stages WHERE id = $1`, r.Finished)
		}
		if t.exec(`INSERT INTO sinkhost_stages (id, timeline, epoch, mode, state, writer, module, formats, changed_at)
			SELECT $1, timeline, $3, $4, 'requested', $5, $6, $7, `+tl.journal.dialect.now+` FROM sinkhost_sinks WHERE timeline = $2`,
			r.Epoch.Stage, tl.ID, stored(r.Epoch.Number), string(r.Epoch.Mode), tl.journal.host, r.Stager.Digest, r.Stager.formats()) == 0 {
			return errForgotten
		}
		return nil
	})
}

// Finished forgets a local stage that was published.
func (tl *Timeline) Finished(ctx context.Context, id string) error {
	return tl.journal.exec(ctx, `DELETE FROM sinkhost_stages WHERE id = $1`, id)
}

// maxMetadata bounds the connector's metadata of a sink's uncommitted stages, which a commit holds in
// memory. Items of up to smallMetadata are bounded by the size of the client's message instead.
const maxMetadata, smallMetadata = 64 << 20, 1 << 10

// HandOut makes a requested stage inflight, together with the rows that its writer rejected. Only
// then may its metadata leave the host.
func (tl *Timeline) HandOut(ctx context.Context, stage abi.Stage, rows int64, letters [][]byte) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		if held := 0; len(stage.Metadata) > smallMetadata {
			t.one(`SELECT coalesce(sum(length(metadata)), 0) FROM sinkhost_stages WHERE `+uncommittedStages, args(tl.ID), &held)
			if held+len(stage.Metadata) > maxMetadata {
				return abi.Errorf(abi.Exhausted, "the connector's metadata of the sink's uncommitted epochs is above the limit of %d MiB", maxMetadata>>20)
			}
		}
		if t.exec(`UPDATE sinkhost_stages SET state = 'inflight', writer = NULL, epoch = $2, metadata = $3, row_count = $4,
			changed_at = `+tl.journal.dialect.now+` WHERE id = $1 AND state = 'requested'`,
			stage.ID, stored(stage.Epoch), stage.Metadata, rows) == 0 {
			return abi.Errorf(abi.Retryable, "epoch %d was rolled back while it was being written: a later one has committed, the sink went back to an earlier version, or this host was taken for dead", stage.Epoch)
		}
		tl.addLetters(t, letterOrigin{id: stage.ID, epoch: stage.Epoch}, letters)
		return nil
	})
}

// Abandon rolls back a stage whose writer has stopped and whose metadata never left the host. It
// reopens one that was cleaned away already, since the writer may have written after that.
func (tl *Timeline) Abandon(ctx context.Context, id string) error {
	return tl.journal.exec(ctx, `UPDATE sinkhost_stages SET state = 'rolled_back', writer = NULL, settled = NULL,
		changed_at = `+tl.journal.dialect.now+` WHERE id = $1 AND state IN ('requested', 'inflight', 'rolled_back')`, id)
}

// Garbage is a stage that is to be removed from the target.
type Garbage struct {
	ID string
	// Final says that nobody can write to it any more, so that one removal is enough.
	Final  bool
	Stager Stager
}

// Garbage rolls back the stages whose writers died, and lists all that is to be removed.
func (tl *Timeline) Garbage(ctx context.Context) (garbage []Garbage, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		garbage = tl.garbage(t)
		return nil
	})
	return garbage, err
}

func (tl *Timeline) garbage(t *txn) (garbage []Garbage) {
	live := tl.journal.liveHosts()
	t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
		WHERE timeline = $1 AND settled IS NULL AND state = 'requested' AND writer NOT IN `+live, tl.ID)
	var g Garbage
	var by stagerColumns
	t.each(`SELECT id, writer IS NULL OR writer NOT IN `+live+`, module, formats FROM sinkhost_stages
		WHERE timeline = $1 AND settled IS NULL AND state IN ('rolled_back', 'skipped')`,
		args(tl.ID), args(&g.ID, &g.Final, &by.digest, &by.formats), func() {
			g.Stager = by.stager()
			garbage = append(garbage, g)
		})
	return garbage
}

// Cleaned records that the garbage was removed from the target.
func (tl *Timeline) Cleaned(ctx context.Context, garbage []Garbage) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		h, err := tl.lockHead(t)
		for _, g := range garbage {
			if g.Final {
				t.exec(`UPDATE sinkhost_stages SET settled = $2, metadata = NULL WHERE id = $1`, g.ID, h.commits)
				t.exec(`DELETE FROM sinkhost_dead_letters WHERE timeline = $1 AND kept = 0 AND origin = $2`, tl.ID, g.ID)
			}
		}
		// Commits prune the rest; a sink that only ever fails makes none.
		const cleaned = `timeline = $1 AND settled IS NOT NULL AND state = 'rolled_back'`
		t.exec(`DELETE FROM sinkhost_stages WHERE `+cleaned+` AND id NOT IN
			(SELECT id FROM sinkhost_stages WHERE `+cleaned+` ORDER BY changed_at DESC LIMIT $2)`, tl.ID, tl.journal.history)
		return err
	})
}
