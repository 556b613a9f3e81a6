package commit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// publication is one commit of stages, through all its attempts.
type publication struct {
	*Table
	epochs []*epoch
	// record reports whether the marker shows the commit. If not, it makes it so.
	record func(*marker) (done bool, err error)
	local  bool

	sealed, keysLeftOut bool
	// attempts has those that may have been made, or may yet be.
	attempts []*attempt
	// landed says that an earlier attempt or call made the commit.
	landed bool
}

// Commit publishes a coordinator's commit: a snapshot for each epoch that has files, all at once.
func (t *Table) Commit(ctx context.Context, commit abi.Commit) error {
	var stages []*stage.Staged
	var ids []string
	for _, s := range commit.Stages {
		staged, err := stage.Decode(t.Files, s)
		if err != nil {
			return err
		}
		stages, ids = append(stages, staged), append(ids, s.ID)
	}
	slices.Sort(ids)
	sum := sha256.Sum256([]byte(strings.Join(ids, "")))
	digest := hex.EncodeToString(sum[:8])
	p := &publication{Table: t, epochs: byEpoch(stages), record: func(m *marker) (bool, error) {
		if m.Epoch == commit.Epoch && m.Stages == digest {
			return true, nil
		} else if m.Stages != "" && m.Epoch >= commit.Epoch {
			return false, abi.Errorf(abi.Fatal, "epoch %d cannot be committed: the table %q has another commit of this sink, of epoch %d", commit.Epoch, t.Name, m.Epoch)
		}
		m.Epoch, m.Stages = commit.Epoch, digest
		return false, nil
	}}
	return p.run(ctx)
}

// CommitLocal publishes a writer's own stage as a snapshot.
func (t *Table) CommitLocal(ctx context.Context, staged *stage.Staged) error {
	if staged.Empty() {
		return nil
	}
	p, seen := &publication{Table: t, epochs: byEpoch([]*stage.Staged{staged}), local: true}, int64(0)
	p.record = func(m *marker) (bool, error) {
		if m.hasLocal(staged.ID()) {
			return true, nil
		} else if len(p.attempts) > 0 && m.Count-seen > remembered {
			return false, abi.Errorf(abi.OutcomeUnknown, "more than %d commits have followed one whose outcome is unknown", remembered)
		}
		seen = m.Count
		m.addLocal(staged.ID())
		return false, nil
	}
	return p.run(ctx)
}

func (p *publication) run(ctx context.Context) error {
	base, err := p.update(ctx, func(base *table.Metadata) (*table.Change, bool, error) { return p.next(ctx, base) })
	if err != nil || len(p.epochs) == 0 {
		return err
	}
	if p.landed && len(p.attempts) == 0 {
		if err := p.Catalog.Announce(ctx); err != nil {
			return err
		}
	}
	p.warnOfLongHistory(base)
	// The rows are in, so what fails from here on costs only room.
	if err = p.tidy(ctx); err == nil && !p.landed {
		err = p.expire(ctx, base.LastSequence, base.LastSequence+int64(len(p.epochs)))
	}
	if err != nil {
		slog.Warn("cannot clean up after a commit", "table", p.Name.String(), "error", err)
	}
	return nil
}

func (p *publication) next(ctx context.Context, base *table.Metadata) (*table.Change, bool, error) {
	set, err := p.claim(base)
	if err != nil || len(p.epochs) == 0 {
		return nil, true, err
	}
	m, err := p.marker(base)
	if err != nil {
		return nil, true, err
	}
	if p.landed, err = p.record(&m); p.landed || err != nil {
		p.keysLeftOut = m.KeysLeftOut && !p.local
		return nil, true, err
	}
	// The marker lacks the commit, and an attempt on an earlier head can no longer succeed. A catalog that answers
	// from a cache may show another head that is not a later one.
	p.discard(ctx, func(a *attempt) bool { return a.head != base.Head() && a.sequence < base.LastSequence })
	if err := p.prepare(ctx, base); err != nil {
		return nil, true, err
	}
	a := &attempt{publication: p, base: base, head: base.Head(), sequence: base.LastSequence}
	change, err := a.build(ctx)
	if err != nil || change.Spec != nil {
		p.remove(ctx, a.written)
		return change, false, err
	}
	if p.keysLeftOut = a.keysLeftOut; !p.local {
		m.KeysLeftOut = a.keysLeftOut
	}
	set[p.markerName()] = string(table.JSON(m))
	change.Set, p.attempts = set, append(p.attempts, a)
	return change, true, nil
}

// prepare checks that the stages still suit the table, and seals them if all are whole.
func (p *publication) prepare(ctx context.Context, base *table.Metadata) error {
	fields := base.Schema.Paths()
	for s := range p.stages {
		if s.Table != base.UUID {
			return p.replaced()
		}
		for _, id := range s.Columns {
			if fields[id] == nil {
				return abi.Errorf(abi.TargetMismatch, "a column that rows were written to, of field id %d, has been dropped from the table %q", id, p.Name)
			}
		}
	}
	if p.sealed {
		return nil
	}
	if !p.local {
		if err := p.reconcile(ctx); err != nil {
			return err
		}
	}
	for s := range p.stages {
		if err := s.Seal(ctx); err != nil {
			return err
		}
	}
	p.sealed = true
	return nil
}

// reconcile makes sure that all stages are whole, and that those of an epoch leave one row for each key.
func (p *publication) reconcile(ctx context.Context) error {
	for s := range p.stages {
		if err := s.Fetch(ctx); err != nil {
			return err
		} else if err := s.Verify(ctx); err != nil {
			return err
		}
	}
	for _, e := range p.epochs {
		if err := stage.Reconcile(ctx, e.stages, p.IndexKeys); err != nil {
			return err
		}
	}
	return nil
}

func (p *publication) stages(yield func(*stage.Staged) bool) {
	for _, e := range p.epochs {
		for _, s := range e.stages {
			if !yield(s) {
				return
			}
		}
	}
}

func (p *publication) discard(ctx context.Context, failed func(*attempt) bool) {
	p.attempts = slices.DeleteFunc(p.attempts, func(a *attempt) bool {
		if failed(a) {
			p.remove(ctx, a.written)
		}
		return failed(a)
	})
}

func (p *publication) remove(ctx context.Context, files []string) {
	if err := p.Files.Remove(ctx, files...); err != nil {
		slog.Warn("cannot remove the manifests of a commit that failed", "error", err)
	}
}

func (p *publication) tidy(ctx context.Context) error {
	if !p.landed {
		made := p.attempts[len(p.attempts)-1]
		p.discard(ctx, func(a *attempt) bool { return a != made })
		for _, e := range p.epochs {
			for _, l := range e.manifests {
				if !slices.Contains(made.added, l.Path) {
					p.remove(ctx, []string{l.Path})
				}
			}
		}
	}
	for s := range p.stages {
		if err := s.Tidy(ctx, p.keysLeftOut && s.Epoch == p.epochs[0].number); err != nil {
			return err
		}
	}
	return nil
}
