package journal

import (
	"context"
	"time"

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
