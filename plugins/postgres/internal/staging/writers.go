package staging

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// The writers of one epoch have no order among each other. This file gives them one that keeps
// each writer's own.

// deleteFirst deletes the keys whose last change in one share is a delete and in another a write.
// Such a key has moved between writers, and would vanish if the delete came second. The deleting
// share's other changes to the key are then left out. Where it is safe and may free a unique value,
// it does the same for every key that a share ends up deleting.
func (p *publication) deleteFirst(tx *session.Tx, mode apply.Mode, shares []*share) error {
	if len(shares) == 1 || !shares[0].Keyed || !slices.ContainsFunc(shares, func(s *share) bool { return s.Removes }) {
		return nil
	}
	if err := p.findEarly(tx, shares); err != nil {
		return err
	}
	for _, s := range shares {
		for _, seq := range slices.Sorted(maps.Keys(s.early)) {
			changes, err := p.load(tx, s, seq)
			if err != nil {
				return err
			}
			early := s.early[seq]
			if _, err := changes.Only(func(row int, removes bool) bool { return removes && early.Has(row) }).Apply(tx, mode); err != nil {
				return err
			}
		}
	}
	return nil
}

// findEarly has the server compare the keys, since only it knows when two are equal and can sort
// more than fit in memory. They lie in the staging table meanwhile, under negative numbers, and go
// with their stage. Each has a tag: its piece, its row and whether it is a delete, in that order.
func (p *publication) findEarly(tx *session.Tx, shares []*share) error {
	a, byID := p.area, map[string]*share{}
	store := func(query string, n int) string {
		return fmt.Sprintf(`INSERT INTO %s (timeline, stage, seq, format, keys) SELECT $%d, $%d, -1 - tag, %d, keys FROM (%s) q(tag, keys)`,
			a.staged(), n, n+1, format, query)
	}
	var ids []byte
	for _, s := range shares {
		byID[s.ID], ids = s, append(append(ids, s.ID...), ',')
		for seq := range s.Pieces {
			changes, err := p.load(tx, s, seq)
			if err != nil {
				return err
			}
			tag := func(row int, removes bool) int64 {
				if removes {
					return int64(seq)<<32 | int64(row)<<1 | 1
				}
				return int64(seq)<<32 | int64(row)<<1
			}
			if err := changes.SendKeys(tx, tag, store, []byte(a.Timeline), []byte(s.ID)); err != nil {
				return err
			}
		}
	}
	// The planner cannot see how many keys the arrays hold, and a nested loop would be quadratic.
	tx.Queue("SET LOCAL enable_nestloop = off", nil, nil)
	tx.Queue(a.earlySQL(shares[0].plan),
		[][]byte{[]byte(a.Timeline), ids},
		func(values [][]byte) {
			s, tag := byID[string(values[0])], be.Uint64(values[1])
			seq := int(tag >> 32)
			if s.early[seq] == nil {
				s.early[seq] = new(rowset.Set)
			}
			s.early[seq].Add(int(uint32(tag) >> 1))
		})
	tx.Queue("SET LOCAL enable_nestloop TO DEFAULT", nil, nil)
	return tx.Wait()
}

// earlySQL returns the stage and tag of each change that deleteFirst takes over.
func (a Area) earlySQL(plan *apply.Plan) string {
	var values, names, equal []string
	for i, k := range plan.KeySQL() {
		name := fmt.Sprint("k", i)
		values = append(values, k.FromText(fmt.Sprintf("unnest(keys[%[1]d:%[1]d])", i+2))+" AS "+name)
		names, equal = append(names, name), append(equal, "d."+name+" "+k.Equals+" c."+name)
	}
	return fmt.Sprintf(`WITH changes AS (
			SELECT stage, unnest(keys[1:1])::int8 AS tag, %[1]s FROM %[2]s
			WHERE timeline = $1 AND stage = ANY (string_to_array($2, ',')) AND seq < 0
		), net AS (
			SELECT *, max(tag) OVER (PARTITION BY %[3]s, stage COLLATE "C") & 1 = 1 AS gone FROM changes c
			WHERE EXISTS (SELECT FROM changes d WHERE d.tag & 1 = 1 AND %[4]s)
		)
		SELECT stage, tag FROM (SELECT stage, tag, gone, bool_and(gone) OVER (PARTITION BY %[3]s) AS everywhere FROM net) n
		WHERE gone AND (%[5]t OR NOT everywhere)`,
		strings.Join(values, ", "), a.staged(), strings.Join(names, ", "), strings.Join(equal, " AND "), plan.DeletesMakeRoom())
}

// interleave applies the shares one after another. When a row collides with one that another share
// may yet change, or refers to one that it may yet write, the next share gets its turn. The row is
// rejected only when no share can go on.
func (p *publication) interleave(tx *session.Tx, mode apply.Mode, shares []*share) error {
	queue := slices.Clone(shares)
	// A turn may cost reading a piece again, so an epoch full of truly bad rows stops taking turns.
	stalled, patience := 0, 256
	for len(queue) > 0 {
		s := queue[0]
		mode.Yield = func(row int) bool {
			if row != s.row {
				s.row, stalled = row, 0
			}
			switch {
			case len(queue) == 1 || patience == 0:
				return false
			case stalled >= len(queue):
				stalled, patience = 0, patience-1
				return false
			}
			stalled++
			return true
		}
		changes, err := p.load(tx, s, s.seq)
		if err != nil {
			return err
		}
		early := s.early[s.seq]
		done, err := changes.Only(func(row int, _ bool) bool { return row >= s.row && (early == nil || !early.Has(row)) }).Apply(tx, mode)
		switch {
		case err != nil:
			return err
		case !done:
			queue = append(queue[1:], s)
		default:
			p.release(s, s.seq)
			if s.seq, s.row, stalled = s.seq+1, 0, 0; s.seq == s.Pieces {
				queue = queue[1:]
			}
		}
	}
	return nil
}
