package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// positionsAtOnce is how many positions one statement stores.
const positionsAtOnce = 500

// Decision is one sink's commit within a checkpoint.
type Decision struct {
	Timeline *Timeline
	// Generation is that of its coordinator.
	Generation uint64
	Stages     []string
}

// Checkpoint is a cut through a pipeline: what its sinks have staged, and the positions after that.
type Checkpoint struct {
	Epoch uint64
	// Changes are those of the positions. An empty value removes a name.
	Changes map[string]string
	// Commits leaves out the sinks that have staged nothing.
	Commits []Decision
	// Letters has, for a sink, the records that could not be made rows.
	Letters map[*Timeline][][]byte
}

const preparedVersion = 1

// prepared is a checkpoint as it waits for its commits.
type prepared struct {
	Version   int               `json:"version"`
	Epoch     uint64            `json:"epoch,string"`
	Changes   map[string]string `json:"changes"`
	Timelines []string          `json:"timelines"`
	// Letters are the timelines that have some.
	Letters []string `json:"letters,omitempty"`
}

// Positions returns those of a pipeline's last committed checkpoint, and the changes of one that is prepared.
func (j *Journal) Positions(ctx context.Context, pipeline string) (committed, pending map[string]string, err error) {
	err = j.transact(ctx, func(t *txn) error {
		committed = map[string]string{}
		var name, value string
		t.each(`SELECT name, value FROM sinkhost_positions WHERE pipeline = $1`, args(pipeline), args(&name, &value), func() { committed[name] = value })
		p, err := readPrepared(t, pipeline)
		if p != nil {
			pending = p.Changes
		}
		return err
	})
	return committed, pending, err
}

func readPrepared(t *txn, pipeline string) (*prepared, error) {
	var text []byte
	if t.one(`SELECT prepared FROM sinkhost_pipelines WHERE id = $1`, args(pipeline), &text); text == nil {
		return nil, nil
	}
	p := &prepared{}
	if err := json.Unmarshal(text, p); err != nil || p.Version != preparedVersion {
		return nil, fmt.Errorf("the pipeline's prepared checkpoint is damaged, or not of version %d", preparedVersion)
	}
	return p, nil
}

// Initialize adds positions, all or none. It is refused if one of their names is there already.
func (l *Lease) Initialize(ctx context.Context, positions map[string]string) error {
	return l.transact(ctx, func(t *txn) error {
		if l.store(t, positions, "NOTHING") < len(positions) {
			return abi.Errorf(abi.TargetMismatch, "the source's positions are initialized already, and cannot be again without a reset")
		}
		return nil
	})
}

// store returns how many positions it has written.
func (l *Lease) store(t *txn, changes map[string]string, onConflict string) (written int) {
	for names := range slices.Chunk(slices.Sorted(maps.Keys(changes)), positionsAtOnce) {
		var rows, removed []string
		values, gone := args(l.pipeline), args(l.pipeline)
		for _, name := range names {
			if changes[name] == "" {
				gone = append(gone, name)
				removed = append(removed, fmt.Sprint("$", len(gone)))
			} else {
				values = append(values, name, changes[name])
				rows = append(rows, fmt.Sprintf("($1, $%d, $%d)", len(values)-1, len(values)))
			}
		}
		if len(removed) > 0 {
			t.exec(`DELETE FROM sinkhost_positions WHERE pipeline = $1 AND name IN (`+strings.Join(removed, ", ")+`)`, gone...)
		}
		if len(rows) > 0 {
			written += int(t.exec(`INSERT INTO sinkhost_positions VALUES `+strings.Join(rows, ", ")+` ON CONFLICT (pipeline, name) DO `+onConflict, values...))
		}
	}
	return written
}

// Prepare decides on a checkpoint: in one transaction, every sink's commit becomes prepared and the
// changes of the positions are recorded beside them. They take effect in Conclude, or at once if there
// are no commits.
func (l *Lease) Prepare(ctx context.Context, c Checkpoint) error {
	return l.transact(ctx, func(t *txn) error {
		if earlier, err := readPrepared(t, l.pipeline); err != nil || earlier != nil {
			return errors.Join(err, errors.New("an earlier checkpoint of the pipeline is still prepared"))
		}
		p := &prepared{Version: preparedVersion, Epoch: c.Epoch, Changes: c.Changes}
		for _, d := range c.Commits {
			if next, own, err := d.Timeline.prepare(t, d.Generation, c.Epoch, d.Stages); err != nil {
				return err
			} else if next == nil || !own {
				return abi.Errorf(abi.Retryable, "epoch %d cannot be one commit of its sink", c.Epoch)
			}
			p.Timelines = append(p.Timelines, d.Timeline.ID)
		}
		for tl, letters := range c.Letters {
			tl.addLetters(t, letterOrigin{id: l.pipeline, epoch: c.Epoch}, letters)
			p.Letters = append(p.Letters, tl.ID)
		}
		if len(c.Commits) == 0 {
			l.settle(t, p, true)
			return nil
		}
		text, err := json.Marshal(p)
		t.exec(`UPDATE sinkhost_pipelines SET prepared = $2 WHERE id = $1`, l.pipeline, text)
		return err
	})
}

// Conclude ends the prepared checkpoint, if there is one, once none of its commits is prepared any
// more. Its positions take effect, unless every commit was given up: then the earlier ones stand, and
// the rows are read again.
func (l *Lease) Conclude(ctx context.Context) (tookEffect bool, err error) {
	err = l.transact(ctx, func(t *txn) error {
		p, err := readPrepared(t, l.pipeline)
		if tookEffect = false; err != nil || p == nil {
			return err
		}
		for _, timeline := range p.Timelines {
			state := Prepared
			t.one(`SELECT state FROM sinkhost_commits WHERE timeline = $1 AND epoch = $2 ORDER BY number LIMIT 1`, args(timeline, stored(p.Epoch)), &state)
			if state == Prepared {
				return abi.Errorf(abi.TargetMismatch, "epoch %d is still prepared at the sink with timeline %s", p.Epoch, timeline)
			}
			tookEffect = tookEffect || state == Committed
		}
		l.settle(t, p, tookEffect)
		t.exec(`UPDATE sinkhost_pipelines SET prepared = NULL WHERE id = $1`, l.pipeline)
		return nil
	})
	return tookEffect, err
}

func (l *Lease) settle(t *txn, p *prepared, takeEffect bool) {
	letters := `DELETE FROM sinkhost_dead_letters`
	if takeEffect {
		l.store(t, p.Changes, "UPDATE SET value = excluded.value")
		letters = `UPDATE sinkhost_dead_letters SET kept = 1`
	}
	for _, timeline := range p.Letters {
		t.exec(letters+` WHERE timeline = $1 AND kept = 0 AND origin = $2`, timeline, l.pipeline)
	}
}

// RollBack gives up the prepared checkpoint's commit, which the caller knows the target not to have taken.
// Its stages become garbage. It reports false, and changes nothing, if the checkpoint has several
// commits; with force it gives up all of those that are still prepared.
func (l *Lease) RollBack(ctx context.Context, force bool) (done bool, err error) {
	err = l.transact(ctx, func(t *txn) error {
		p, err := readPrepared(t, l.pipeline)
		if done = err == nil && p != nil && (force || len(p.Timelines) == 1); !done {
			return err
		}
		for _, id := range p.Timelines {
			tl := l.journal.Timeline(id)
			h, err := tl.lockHead(t)
			if err != nil {
				return err
			}
			if commit := tl.prepared(t, h); commit != nil && tl.conclude(t, commit, RolledBack) {
				t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
					WHERE timeline = $1 AND settled IS NULL AND state = 'prepared'`, tl.ID)
			}
		}
		return nil
	})
	return done && err == nil, err
}

// awaited returns the pipeline whose prepared checkpoint has a commit of the timeline, if any.
func (tl *Timeline) awaited(t *txn) (pipeline string) {
	var name string
	var text []byte
	t.each(`SELECT name, prepared FROM sinkhost_pipelines WHERE prepared IS NOT NULL`, nil, args(&name, &text), func() {
		var p prepared
		if json.Unmarshal(text, &p) == nil && slices.Contains(p.Timelines, tl.ID) {
			pipeline = name
		}
	})
	return pipeline
}

// LastEpoch returns the highest epoch that any commit of the timeline has had, or 0.
func (tl *Timeline) LastEpoch(ctx context.Context) (uint64, error) {
	var last epochColumn
	err := tl.journal.transact(ctx, func(t *txn) error {
		t.one(`SELECT max(epoch) FROM sinkhost_commits WHERE timeline = $1`, args(tl.ID), &last)
		return nil
	})
	return last.value, err
}
