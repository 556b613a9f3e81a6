package main

import "slices"

type verb uint8

const (
	// create adds a document under a made-up id.
	create verb = iota
	// replace writes a whole document.
	replace
	// merge writes every column into a document, which it makes if need be.
	merge
	remove
)

// action is one item of a bulk request.
type action struct {
	verb verb
	id   string
	place
	document []byte
	row      int

	// replaced is the action that this one made needless. It is sent after all if this one is refused.
	replaced *action
	// refused is why the server will never take the document.
	refused error
}

// history holds what is still to be done to one id, in order.
type history struct {
	actions []*action
	// places are those that have a document with the id once the actions are done, as far as is known.
	places []place
}

// plan orders the actions of a batch. Only the first of each history is ever under way, so no retry
// can overtake a later change. A history spans all places, since two routing values can mean the
// same shard, and two names the same index.
type plan struct {
	histories []*history
	byID      map[string]*history
}

func (p *plan) history(id string) *history {
	h := p.byID[id]
	if h == nil {
		h = &history{}
		p.byID[id], p.histories = h, append(p.histories, h)
	}
	return h
}

func (h *history) add(a *action) {
	if n := len(h.actions); n > 0 {
		last := h.actions[n-1]
		if last.place == a.place && (a.verb == replace || a.verb == remove || a.verb == merge && last.verb == merge) {
			a.replaced, h.actions = last, h.actions[:n-1]
		}
	}
	h.actions = append(h.actions, a)
}

// note records that a place may have the document.
func (h *history) note(p place) {
	if !slices.Contains(h.places, p) {
		h.places = append(h.places, p)
	}
}

// removeExcept removes the document from all places but one, which may be the zero place.
func (h *history) removeExcept(keep place, id string, row int) {
	for _, p := range h.places {
		if p != keep {
			h.add(&action{verb: remove, id: id, place: p, row: row})
		}
	}
	h.places = h.places[:0]
}

// next drops the histories that are done, and returns the first action of each other one.
func (p *plan) next() []*action {
	p.histories = slices.DeleteFunc(p.histories, func(h *history) bool { return len(h.actions) == 0 })
	actions := make([]*action, len(p.histories))
	for i, h := range p.histories {
		actions[i] = h.actions[0]
	}
	return actions
}

// advance follows the delivery of what next returned.
func (p *plan) advance() {
	for _, h := range p.histories {
		if first := h.actions[0]; first.refused != nil && first.replaced != nil {
			h.actions[0] = first.replaced
		} else {
			h.actions = h.actions[1:]
		}
	}
}
