package table

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

// Retention stands in for a table's properties history.expire.*, where it is not nil.
type Retention struct {
	MaxAge, MinSnapshots *int64
}

// Expiry is the oldest part of the main branch's history, which no branch or tag asks for.
type Expiry struct {
	// Snapshots has the oldest first.
	Snapshots []Snapshot
	// Heir is the child of the last, if all other snapshots descend from it. A file that it does not use
	// is then used by none that remain.
	Heir *Snapshot
}

// Expired returns up to limit snapshots that are due at the given time. Those off the main branch stay.
func (m *Metadata) Expired(now int64, own Retention, limit int) (Expiry, error) {
	all := map[int64]*Snapshot{}
	for _, text := range m.text.arrays["snapshots"] {
		s := new(Snapshot)
		if err := json.Unmarshal(text, s); err != nil {
			return Expiry{}, abi.Errorf(abi.TargetMismatch, "a snapshot in the table's metadata is damaged: %w", err)
		}
		all[s.ID] = s
	}
	ancestry := func(id int64) (line []*Snapshot) {
		for s := all[id]; s != nil && len(line) < len(all); s = all[*s.Parent] {
			if line = append(line, s); s.Parent == nil {
				break
			}
		}
		return line
	}
	kept := map[int64]bool{}
	keep := func(ref Ref) {
		age := *cmp.Or(ref.MaxAge, own.MaxAge, new(m.Number("history.expire.max-snapshot-age-ms", 5*24*3600*1000)))
		least := *cmp.Or(ref.MinSnapshots, own.MinSnapshots, new(m.Number("history.expire.min-snapshots-to-keep", 1)))
		for i, s := range ancestry(ref.Snapshot) {
			if i > 0 && (ref.Type != "branch" || int64(i) >= least && now-s.Timestamp > age) {
				break
			}
			kept[s.ID] = true
		}
	}
	keep(m.MainAt(m.Head()))
	for _, ref := range m.refs {
		keep(ref)
	}
	var e Expiry
	line := ancestry(m.Head())
	for _, s := range slices.Backward(line) {
		if !kept[s.ID] && len(e.Snapshots) < limit {
			e.Snapshots = append(e.Snapshots, *s)
		}
	}
	if n := len(e.Snapshots); n > 0 && len(line) == len(all) && line[len(line)-n].ID == e.Snapshots[n-1].ID {
		e.Heir = line[len(line)-n-1]
	}
	return e, nil
}
