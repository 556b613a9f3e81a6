// Package commit changes a table: it makes and widens it, and turns stages into snapshots exactly once.
package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

// Table is a table as one instance of a sink commits to it.
type Table struct {
	Catalog catalog.Catalog
	Files   store.Store
	Name    catalog.Name
	// Sink and Timeline are put on every snapshot. Generation is 0 except in a coordinator.
	Sink, Timeline string
	Generation     uint64
	Retries        int
	// IndexKeys is how many keys a commit may hold in memory.
	IndexKeys int
	// Retention is nil unless snapshots are to expire.
	Retention *table.Retention

	// uuid is that of the table when it was first loaded.
	uuid string
	// list is the manifest list that was last read or written, and listPath its location.
	list     []manifest.Listed
	listPath string
	forms    map[formKey]*manifest.Form
	// warnedAt is the length of the history at the last warning.
	warnedAt int
}

// Load returns the table as it is now, and fails if that is another than before. The error of a missing one is catalog.ErrMissing.
func (t *Table) Load(ctx context.Context) (*table.Metadata, error) { return t.load(ctx, false) }

func (t *Table) load(ctx context.Context, history bool) (*table.Metadata, error) {
	m, err := t.Catalog.Load(ctx, history)
	switch {
	case errors.Is(err, catalog.ErrMissing) && t.uuid != "":
		return nil, abi.Errorf(abi.TargetMismatch, "the table %q has been dropped", t.Name)
	case errors.Is(err, catalog.ErrMissing):
		return nil, abi.Errorf(abi.TargetMismatch, "%q: %w; make it, or set create_table_if_not_exists", t.Name, err)
	case err != nil:
		return nil, err
	case t.uuid != "" && t.uuid != m.UUID:
		return nil, t.replaced()
	}
	t.uuid = m.UUID
	return m, nil
}

func (t *Table) replaced() error {
	return abi.Errorf(abi.TargetMismatch, "the table %q is not the one that the rows were written for: it has been dropped and made again, or the sink was pointed elsewhere", t.Name)
}

// step returns what is to be changed in the table as it is now, or nil once nothing is. If last is set, a change
// that succeeds ends the work. A step is asked again after every failure, and must then see whether its change was made.
type step func(base *table.Metadata) (change *table.Change, last bool, err error)

// update returns the table as the last step saw it.
func (t *Table) update(ctx context.Context, next step) (*table.Metadata, error) {
	backoff := retry.Backoff{Left: t.Retries, Next: 100 * time.Millisecond}
	var failure error // of the last commit, unless that succeeded
	var tried *table.Metadata
	for {
		base, err := t.Load(ctx)
		var change *table.Change
		var last bool
		if err == nil {
			change, last, err = next(base)
		}
		switch {
		case err == nil && change == nil && failure == nil:
			return base, nil
		case err == nil && change == nil:
			if err = t.Catalog.Announce(ctx); err == nil {
				return base, nil
			}
		case err == nil:
			// Losing to another writer of this sink uses up no retry: each has one commit to make, however many they are.
			if failure != nil && base.Properties[t.markerName()] == tried.Properties[t.markerName()] {
				if backoff.Left--; backoff.Left < 0 {
					return nil, abi.Errorf(abi.OutcomeUnknown, "cannot commit to the table %q after %d retries: %w", t.Name, t.Retries, failure)
				}
			}
			tried, failure = base, t.Catalog.Commit(ctx, base, change)
			if failure == nil && last {
				return base, nil
			} else if failure != nil && (!passing(failure) || !pause(ctx, t.Retries-backoff.Left)) {
				return nil, failure
			}
			continue
		}
		// The host's healing is as good, unless a commit of unknown outcome would be left behind.
		if failure == nil || !passing(err) {
			return nil, err
		} else if !backoff.Wait(ctx, 0) {
			return nil, abi.Errorf(abi.OutcomeUnknown, "cannot tell whether a commit to the table %q was made: %w", t.Name, err)
		}
	}
}

func passing(err error) bool {
	kind := abi.KindOf(err)
	return errors.Is(err, catalog.ErrConflict) || kind == abi.Retryable || kind == abi.OutcomeUnknown
}

// pause waits at random, so that writers who collided do not again, and for longer with each retry that was used up.
func pause(ctx context.Context, used int) bool {
	longest := 25 * time.Millisecond << min(used, 8)
	select {
	case <-time.After(longest/4 + rand.N(longest)):
		return true
	case <-ctx.Done():
		return false
	}
}

// Widen gives the table the schema that widened returns for it, for as long as that is not nil.
func (t *Table) Widen(ctx context.Context, widened func(*table.Metadata) (*table.Schema, error)) (*table.Metadata, error) {
	return t.update(ctx, func(base *table.Metadata) (*table.Change, bool, error) {
		schema, err := widened(base)
		if schema == nil || err != nil {
			return nil, false, err
		}
		return &table.Change{Schema: schema}, false, nil
	})
}
