package apply

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

const (
	// fewestFresh is the number of rows below which asking for a sample costs more than COPY saves.
	fewestFresh = 2048
	sampleSize  = 128
	// longestPause is the most batches that go without a try after one that failed.
	longestPause = 1024
)

// fresh is the guess that a batch of upserts has only new keys, as those of a first load have. COPY
// then does the same several times faster. A wrong guess costs time and a line in the server's log, and
// the unique index keeps it from costing anything else.
type fresh struct {
	possible bool
	// wait is how many batches are yet to pass without a try, of pause since the last failure.
	wait, pause int
}

// copyIfFresh reports whether it has written the rows, whose keys all differ.
func (c *Changes) copyIfFresh(tx *session.Tx, list []change) (bool, error) {
	guess := &c.plan.fresh
	if !guess.possible || len(list) < fewestFresh {
		return false, nil
	} else if guess.wait > 0 {
		guess.wait--
		return false, nil
	}
	sample := make([]change, sampleSize)
	for i := range sample {
		sample[i] = list[i*(len(list)-1)/(sampleSize-1)]
	}
	if absent, err := c.absent(tx, sample); err != nil || slices.Contains(absent, false) {
		return false, err
	}
	err := tx.Try(func() error { return c.copy(tx, list) })
	if err == nil {
		guess.pause /= 2
		tx.Grew(len(list))
	} else if abi.KindOf(err) != abi.Retryable {
		guess.pause = min(max(2*guess.pause, 8), longestPause)
		guess.wait = guess.pause
		return false, nil
	}
	return err == nil, err
}
