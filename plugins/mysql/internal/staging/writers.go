package staging

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/apply"
)

// KeysAtOnce bounds the deleted keys that are in memory together. An epoch with more is gone through in
// several rounds, each for some of the keys. Only tests change it.
var KeysAtOnce = 500_000

// write applies the shares of one epoch. They have no order among each other, and each keeps its own.
func (p *publisher) write(shares []*share) error {
	removes := 0
	for _, s := range shares {
		for _, piece := range s.Pieces {
			removes += piece.Removes
		}
	}
	if len(shares) > 1 && removes > 0 {
		seed, rounds := maphash.MakeSeed(), uint64(removes/KeysAtOnce+1)
		for round := range rounds {
			if err := p.deleteFirst(shares, func(key string) bool { return rounds == 1 || maphash.String(seed, key)%rounds == round }); err != nil {
				return err
			}
		}
	}
	return p.takeTurns(shares)
}

// eachKey passes those changes of a share, in order, whose keys are in the round.
func (p *publisher) eachKey(s *share, inRound func(key string) bool, take func(at position, removes bool, key string)) error {
	for piece := range s.Pieces {
		changes, err := p.load(s, piece)
		if err != nil {
			return err
		}
		err = changes.Only(func(int) bool { return true }).EachKey(p.tx, func(row int, removes bool, key string) {
			if inRound(key) {
				take(position{piece, row}, removes, key)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteFirst deletes the keys whose last change in a share is a delete, and settles that share's other
// changes of them. A key that has moved to another writer would vanish if the delete came second.
func (p *publisher) deleteFirst(shares []*share, inRound func(key string) bool) error {
	gone := make([]map[string]position, len(shares))
	for i, s := range shares {
		if !slices.ContainsFunc(s.Pieces, func(piece Piece) bool { return piece.Removes > 0 }) {
			continue
		}
		gone[i] = map[string]position{}
		err := p.eachKey(s, inRound, func(at position, removes bool, key string) {
			if removes {
				gone[i][strings.Clone(key)] = at
			} else {
				delete(gone[i], key)
			}
		})
		if err != nil {
			return err
		}
	}
	if shares[0].plan.Watched() {
		if err := p.keepContested(shares, inRound, gone); err != nil {
			return err
		}
	}
	for i, s := range shares {
		if err := p.settle(s, inRound, gone[i]); err != nil {
			return err
		}
	}
	return nil
}

// keepContested leaves in gone only the keys that another share writes.
func (p *publisher) keepContested(shares []*share, inRound func(key string) bool, gone []map[string]position) error {
	contested := make([]map[string]position, len(shares))
	for writer, s := range shares {
		err := p.eachKey(s, inRound, func(_ position, removes bool, key string) {
			for i := range gone {
				if at, ok := gone[i][key]; ok && !removes && i != writer {
					if contested[i] == nil {
						contested[i] = map[string]position{}
					}
					contested[i][strings.Clone(key)] = at
				}
			}
		})
		if err != nil {
			return err
		}
	}
	copy(gone, contested)
	return nil
}

func (p *publisher) settle(s *share, inRound func(key string) bool, gone map[string]position) error {
	if len(gone) == 0 {
		return nil
	}
	deletes := make([]rowset.Set, len(s.Pieces))
	for _, at := range gone {
		deletes[at.piece].Add(at.row)
	}
	for piece, rows := range deletes {
		if rows == nil {
			continue
		}
		changes, err := p.load(s, piece)
		if err == nil {
			_, err = changes.Only(rows.Has).Apply(p.tx, nil)
		}
		if err != nil {
			return err
		}
	}
	// Where the delete was set aside, the changes before it stand.
	maps.DeleteFunc(gone, func(_ string, at position) bool { return s.rejected[at.piece].Has(at.row) })
	return p.eachKey(s, inRound, func(at position, _ bool, key string) {
		if _, ok := gone[key]; ok {
			s.settled[at.piece].Add(at.row)
		}
	})
}

// takeTurns applies one share after another. A row that collides with one that another share may yet
// change, or needs one that it may yet write, ends its share's turn. It is rejected only after every share
// has had a turn in vain.
func (p *publisher) takeTurns(shares []*share) error {
	waiting, inVain := slices.Clone(shares), 0
	for len(waiting) > 0 {
		s := waiting[0]
		changes, err := p.load(s, s.next.piece)
		if err != nil {
			return err
		}
		from, settled := s.next.row, s.settled[s.next.piece]
		row, err := changes.Only(func(row int) bool { return row >= from && !settled.Has(row) }).Apply(p.tx, func(row int) bool {
			if inVain++; row != s.next.row {
				s.next.row, inVain = row, 0
			}
			return len(waiting) > 1 && inVain <= len(waiting)
		})
		switch {
		case err != nil:
			return err
		case row != apply.Finished:
			waiting = append(waiting[1:], s)
		default:
			p.forget(s, s.next.piece)
			if s.next, inVain = (position{piece: s.next.piece + 1}), 0; s.next.piece == len(s.Pieces) {
				waiting = waiting[1:]
			}
		}
	}
	return nil
}
