package commit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/stage"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

const (
	markerFormat = 1
	// remembered is how many local commits a marker names, each by as many digits of its stage's id.
	remembered = 64
	idDigits   = 16
)

// marker is a table property that tells a timeline's commits, also after their snapshots have expired. It changes
// only together with the main branch, which every commit requires to be where it was, so no change of it is lost.
type marker struct {
	Format int `json:"format"`
	// Epoch and Stages, a digest of their ids, are those of the last coordinated commit.
	Epoch  uint64 `json:"epoch,string,omitempty"`
	Stages string `json:"stages,omitempty"`
	// KeysLeftOut says that the equality deletes of that commit's first epoch had no rows to apply to.
	KeysLeftOut bool `json:"keys_left_out,omitempty"`
	// Count is the number of local commits, and Local has the last ones.
	Count int64    `json:"count,omitempty"`
	Local []string `json:"local,omitempty"`
}

func (t *Table) markerName() string { return "sinkhost." + t.Timeline + ".commits" }

// generationName is a property of its own, so that a commit that a fence came too late for does not undo it.
func (t *Table) generationName() string { return "sinkhost." + t.Timeline + ".generation" }

func (t *Table) marker(base *table.Metadata) (marker, error) {
	m := marker{Format: markerFormat}
	if text, ok := base.Properties[t.markerName()]; ok && (json.Unmarshal([]byte(text), &m) != nil || m.Format != markerFormat) {
		return m, abi.Errorf(abi.TargetMismatch, "the table's property %s is damaged, or not of format %d", t.markerName(), markerFormat)
	}
	return m, nil
}

func (m *marker) hasLocal(id string) bool { return slices.Contains(m.Local, id[:idDigits]) }

func (m *marker) addLocal(id string) {
	m.Count, m.Local = m.Count+1, append(m.Local[max(0, len(m.Local)-remembered+1):], id[:idDigits])
}

// claim returns the property to set if the table has an older generation.
func (t *Table) claim(base *table.Metadata) (map[string]string, error) {
	set := map[string]string{}
	switch stored := uint64(base.Number(t.generationName(), 0)); {
	case t.Generation == 0:
	case stored > t.Generation:
		return nil, abi.Errorf(abi.Fenced, "a coordinator of generation %d has taken over the table %q from this one, of generation %d", stored, t.Name, t.Generation)
	case stored < t.Generation:
		set[t.generationName()] = strconv.FormatUint(t.Generation, 10)
	}
	return set, nil
}

// Fence keeps coordinators of earlier generations from committing.
func (t *Table) Fence(ctx context.Context) error {
	_, err := t.update(ctx, func(base *table.Metadata) (*table.Change, bool, error) {
		set, err := t.claim(base)
		if len(set) == 0 {
			return nil, true, err
		}
		return &table.Change{Set: set}, true, nil
	})
	return err
}

// Abort removes the files of stages that no commit was tried of, and for a timeline that has ended, its properties.
func (t *Table) Abort(ctx context.Context, abort abi.Abort) error {
	base, err := t.Catalog.Load(ctx, false)
	if errors.Is(err, catalog.ErrMissing) {
		return nil
	} else if err != nil {
		return err
	}
	m, err := t.marker(base)
	if err != nil {
		return err
	}
	for _, id := range abort.Stages {
		place, err := stage.NewPlace(t.Files, base.DataFolder(), id)
		if err == nil && m.hasLocal(id) {
			err = t.Catalog.Announce(ctx) // its writer may have died before that
		} else if err == nil {
			err = place.Abort(ctx)
		}
		if err != nil {
			return err
		}
	}
	if abort.Timeline {
		_, err = t.update(ctx, t.forget)
	}
	return err
}

func (t *Table) forget(base *table.Metadata) (*table.Change, bool, error) {
	names := slices.DeleteFunc([]string{t.markerName(), t.generationName()}, func(name string) bool { return base.Properties[name] == "" })
	if len(names) == 0 {
		return nil, true, nil
	}
	return &table.Change{Remove: names}, true, nil
}
