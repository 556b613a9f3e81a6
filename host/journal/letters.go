package journal

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// letterOrigin is the stage or commit attempt that rejected a row. The row becomes a dead letter
// only if that origin commits, and so exactly once however often its epoch is written or tried.
type letterOrigin struct {
	id             string
	epoch          uint64
	atCommit, kept bool
}

func (tl *Timeline) addLetters(t *txn, origin letterOrigin, letters [][]byte) {
	position := time.Now().UnixNano()
	for i, letter := range letters {
		t.exec(`INSERT INTO sinkhost_dead_letters (id, timeline, kept, origin, at_commit, epoch, position, letter)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			randomid.New(), tl.ID, flag(origin.kept), origin.id, flag(origin.atCommit), stored(origin.epoch), position+int64(i), letter)
	}
}

// KeepLetters stores rows that a local epoch rejected.
func (tl *Timeline) KeepLetters(ctx context.Context, epoch uint64, letters [][]byte) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		tl.addLetters(t, letterOrigin{epoch: epoch, kept: true}, letters)
		return nil
	})
}

// RejectAtCommit stores a row that an attempt at a commit rejected. It must be stored before that
// attempt can succeed, since a repeat of the commit will not report it again.
func (tl *Timeline) RejectAtCommit(ctx context.Context, commit *Commit, attempt string, letter []byte) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		tl.addLetters(t, letterOrigin{id: attempt, epoch: commit.Epoch, atCommit: true}, [][]byte{letter})
		return nil
	})
}

// Letter is a dead letter.
type Letter struct {
	ID       string
	Epoch    uint64
	Body     []byte
	position int64
}

// Letters returns up to 100 dead letters that follow after, in order. The zero Letter is before all.
func (tl *Timeline) Letters(ctx context.Context, after Letter) (letters []Letter, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		letters = nil
		var l Letter
		var epoch epochColumn
		t.each(`SELECT id, epoch, position, letter FROM sinkhost_dead_letters
			WHERE timeline = $1 AND kept = 1 AND (epoch, position, id) > ($2, $3, $4) ORDER BY epoch, position, id LIMIT 100`,
			args(tl.ID, stored(after.Epoch), after.position, after.ID), args(&l.ID, &epoch, &l.position, &l.Body), func() {
				l.Epoch = epoch.value
				letters = append(letters, l)
			})
		return nil
	})
	return letters, err
}

// Feed ties dead letters to the stage of this side timeline that holds their rows, so that the
// transaction that records the stage's commit also removes them. Only the present coordinator may,
// or an earlier feed could untie them from a stage that goes on to commit.
func (tl *Timeline) Feed(ctx context.Context, generation uint64, ids []string, stage string) error {
	return tl.journal.transact(ctx, func(t *txn) error {
		if _, err := tl.lockAs(t, generation); err != nil {
			return err
		}
		for _, id := range ids {
			if t.exec(`UPDATE sinkhost_dead_letters SET fed_by = $2 WHERE id = $1`, id, stage) == 0 {
				return abi.Errorf(abi.Fenced, "dead letter %s was fed or discarded by someone else meanwhile", id)
			}
		}
		return nil
	})
}

// Discard removes dead letters, and returns how many of them there were.
func (tl *Timeline) Discard(ctx context.Context, ids []string) (removed int64, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		removed = 0
		for _, id := range ids {
			removed += t.exec(`DELETE FROM sinkhost_dead_letters WHERE timeline = $1 AND id = $2 AND kept = 1`, tl.ID, id)
		}
		return nil
	})
	return removed, err
}
