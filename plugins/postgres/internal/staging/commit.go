package staging

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// Commit publishes stages in one transaction, unless the marker shows that this was already done.
func (a Area) Commit(ctx context.Context, s *session.Session, target *apply.Target, generation uint64, commit abi.Commit) (abi.Committed, error) {
	p := publication{area: a, target: target}
	var ids []string
	for _, given := range commit.Stages {
		stage, err := parseStage(given)
		if err != nil {
			return abi.Committed{}, err
		}
		p.shares = append(p.shares, &share{Stage: stage, epoch: given.Epoch, rejected: map[int]*rowset.Set{}})
		ids = append(ids, given.ID)
	}
	if slices.Sort(ids); len(slices.Compact(ids)) != len(commit.Stages) {
		return abi.Committed{}, errors.New("the commit names a stage twice")
	}
	digest := sha256.Sum256([]byte(strings.Join(ids, ",")))
	next := marker{committed: true, epoch: commit.Epoch, stages: hex.EncodeToString(digest[:]), attempt: commit.Attempt}

	var result abi.Committed
	work := func(tx *session.Tx, mode apply.Mode) error {
		result = abi.Committed{}
		last, err := a.claim(tx, generation)
		switch {
		case err != nil:
			return err
		case last.committed && last.epoch == next.epoch && last.stages == next.stages:
			if last.attempt != next.attempt {
				result.Attempt = last.attempt
			}
			return nil
		case last.committed && last.epoch >= next.epoch:
			return fmt.Errorf("cannot commit epoch %d: %s shows epoch %d as committed, with other stages; nothing was applied or deleted",
				next.epoch, a.commits(), last.epoch)
		}
		if err := p.publish(tx, mode); err != nil {
			return err
		}
		return a.move(tx, next)
	}
	err := apply.Transact(ctx, s, work)
	if abi.KindOf(err) == abi.OutcomeUnknown {
		// The marker knows, even after a restart that made the server forget the transaction.
		if again := apply.Transact(ctx, s, work); again == nil || abi.KindOf(again) == abi.Fenced {
			err = again
		}
	}
	return result, err
}

// publication applies the stages of one commit.
type publication struct {
	area   Area
	target *apply.Target
	shares []*share
	// held is the size of the pieces that are kept in memory.
	held int
}

// share is a stage within a commit.
type share struct {
	*Stage
	epoch uint64
	// rejected holds each piece's rejected rows. It outlives a transaction that is tried again.
	rejected map[int]*rowset.Set
	progress
}

// progress is how far the current transaction has come with a share.
type progress struct {
	plan *apply.Plan
	kept map[int]keptPiece
	// early holds each piece's rows whose keys are deleted before any row of the epoch is written.
	early map[int]*rowset.Set
	// seq and row are where the share goes on.
	seq, row int
}

type keptPiece struct {
	changes *apply.Changes
	size    int
}

// maxHeld bounds the pieces that stay in memory to save reading them again.
const maxHeld = 64 << 20

func (p *publication) publish(tx *session.Tx, mode apply.Mode) error {
	for _, s := range p.shares {
		if err := p.area.verify(tx, s.Stage); err != nil {
			return err
		}
	}
	p.held = 0
	from := 0
	for i, s := range p.shares {
		if s.Alter == nil {
			continue
		}
		if err := p.write(tx, mode, p.shares[from:i]); err != nil {
			return err
		}
		if err := p.target.Alter(tx, s.Alter); err != nil {
			return err
		}
		from = i + 1
	}
	if err := p.write(tx, mode, p.shares[from:]); err != nil {
		return err
	}
	for _, s := range p.shares {
		p.area.queueDelete(tx, s.ID)
	}
	return tx.Wait()
}

// write applies shares between which the table is not altered.
func (p *publication) write(tx *session.Tx, mode apply.Mode, shares []*share) error {
	if err := p.target.Lock(tx); err != nil {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(shares), func(s *share) bool { return s.Pieces == 0 })
	for _, s := range rest {
		plan, err := p.target.Plan(tx, &s.Stream)
		if err != nil {
			return err
		}
		s.progress = progress{plan: plan, kept: map[int]keptPiece{}, early: map[int]*rowset.Set{}}
	}
	for len(rest) > 0 {
		n := 1
		for n < len(rest) && rest[n].epoch == rest[0].epoch && rest[n].plan.KeyNames() == rest[0].plan.KeyNames() {
			n++
		}
		if err := p.deleteFirst(tx, mode, rest[:n]); err != nil {
			return err
		}
		if err := p.interleave(tx, mode, rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// load returns all changes of a piece. They must not be consumed.
func (p *publication) load(tx *session.Tx, s *share, seq int) (*apply.Changes, error) {
	if piece, ok := s.kept[seq]; ok {
		return piece.changes, nil
	}
	rows, rejected, err := p.area.read(tx, s.Stage, seq)
	if err != nil {
		return nil, err
	}
	if s.rejected[seq] == nil {
		s.rejected[seq] = &rejected
	}
	changesOf := s.plan.Changes
	if s.Checked == s.plan.Digest {
		changesOf = s.plan.Checked
	}
	changes, err := changesOf(tx, rows, s.rejected[seq])
	if size := rows.Size() + 8*rows.Len(); err == nil && p.held+size <= maxHeld {
		s.kept[seq] = keptPiece{changes, size}
		p.held += size
	}
	return changes, err
}

func (p *publication) release(s *share, seq int) {
	p.held -= s.kept[seq].size
	delete(s.kept, seq)
}
