package staging

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// maxCached bounds the bytes of the pieces that are kept in memory between their uses.
const maxCached = 64 << 20

// publisher applies the stages of one commit.
type publisher struct {
	Area
	target *apply.Target
	shares []*share

	// The rest belongs to the current transaction.
	tx     *session.Tx
	cached int
}

// share is a stage within a commit. Its slices have an element for each piece.
type share struct {
	*Stage
	epoch uint64
	// rejected outlasts a transaction, so that no row is reported twice. An element is nil until its piece is read.
	rejected []*rowset.Set

	plan    *apply.Plan
	changes []*apply.Changes
	// settled has the rows whose keys deleteFirst has dealt with.
	settled []rowset.Set
	next    position
}

type position struct{ piece, row int }

// Commit publishes the stages in one transaction, unless the marker shows that this was done before.
func (a Area) Commit(ctx context.Context, s *session.Session, target *apply.Target, generation uint64, commit abi.Commit) (result abi.Committed, err error) {
	p, ids := &publisher{Area: a, target: target}, make([]string, len(commit.Stages))
	for i, given := range commit.Stages {
		stage, err := parseStage(given)
		if err != nil {
			return result, err
		} else if slices.Contains(ids, given.ID) {
			return result, errors.New("the commit names a stage twice")
		}
		ids[i], p.shares = given.ID, append(p.shares, &share{Stage: stage, epoch: given.Epoch, rejected: make([]*rowset.Set, len(stage.Pieces))})
	}
	slices.Sort(ids)
	own := marker{epoch: commit.Epoch, stages: fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(ids, ",")))), attempt: commit.Attempt}
	once := func(tx *session.Tx) error {
		last, err := a.claim(tx, generation)
		if err != nil {
			return err
		}
		if last.stages == own.stages && last.epoch == own.epoch {
			if last.attempt != own.attempt {
				result.Attempt = last.attempt
			}
			return nil
		}
		if last.stages != "" && last.epoch >= own.epoch {
			return fmt.Errorf("epoch %d cannot be committed, since %s has epoch %d as committed with other stages; nothing was applied or deleted",
				own.epoch, a.commits(), last.epoch)
		}
		if err = p.publish(tx); err == nil {
			err = a.remove(tx, ids...)
		}
		if err == nil {
			err = a.record(tx, own)
		}
		return err
	}
	if err = s.Transact(ctx, once); abi.KindOf(err) != abi.OutcomeUnknown {
		return result, err
	}
	// The marker has the outcome. If it cannot be read, the outcome stays unknown.
	if again := s.Transact(ctx, once); again == nil || abi.KindOf(again) == abi.Fenced {
		return result, again
	}
	return result, err
}

// publish goes through the epochs in order.
func (p *publisher) publish(tx *session.Tx) error {
	p.tx, p.cached = tx, 0
	var together []*share
	for _, s := range p.shares {
		s.plan, s.next = nil, position{}
		s.changes, s.settled = make([]*apply.Changes, len(s.Pieces)), make([]rowset.Set, len(s.Pieces))
		var err error
		if len(s.Pieces) > 0 {
			s.plan, err = p.target.Plan(tx, &s.Stream)
		} else if s.Alter == nil {
			continue
		}
		if err == nil && len(together) > 0 && (s.plan == nil || s.epoch != together[0].epoch || !s.plan.SameKey(together[0].plan)) {
			together, err = nil, p.write(together)
		}
		if err == nil && s.plan == nil {
			err = p.target.Truncate(tx, s.Alter)
		} else {
			together = append(together, s)
		}
		if err != nil {
			return err
		}
	}
	return p.write(together)
}

// load returns all changes of a piece. Apply only a copy of them, as Only makes.
func (p *publisher) load(s *share, piece int) (*apply.Changes, error) {
	if s.changes[piece] != nil {
		return s.changes[piece], nil
	}
	rows, rejected, err := p.read(p.tx, s.Stage, piece)
	if err != nil {
		return nil, err
	}
	if s.rejected[piece] == nil {
		s.rejected[piece] = &rejected
	}
	changes, err := s.plan.Changes(p.tx, rows, s.rejected[piece])
	if size := s.Pieces[piece].Size; err == nil && p.cached+size <= maxCached {
		s.changes[piece], p.cached = changes, p.cached+size
	}
	return changes, err
}

func (p *publisher) forget(s *share, piece int) {
	if s.changes[piece] != nil {
		s.changes[piece], p.cached = nil, p.cached-s.Pieces[piece].Size
	}
}
