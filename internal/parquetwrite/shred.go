package parquetwrite

import (
	"errors"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/rowsize"
)

var errNull = errors.New("it is or holds NULL where a value is required")

// shredRows gives the leaves of a column the values of the rows from..to. It stops at a row that does not fit.
func (n *part) shredRows(s *scratch, c *batch.Column, from, to int) (int, error) {
	if l := n.leaf; l != nil && (!n.required || !c.Nullable()) {
		slots, tag, null := l.slots, l.tags[0], l.null(0, max(n.definition-1, 0))
		for i := from; i < to; i++ {
			if c.IsNull(i) {
				slots = append(slots, null)
				continue
			}
			v, err := l.convert(s, c, i)
			if err != nil {
				l.slots = slots
				return i, err
			}
			slots = append(slots, slot{v, tag})
		}
		l.slots = slots
		return to, nil
	}
	for i := from; i < to; i++ {
		if err := n.shred(s, c, i, 0); err != nil {
			return i, err
		}
	}
	return to, nil
}

// shred takes one slot apart. The first value that each leaf gets has the given repetition level.
func (n *part) shred(s *scratch, c *batch.Column, i, repetition int) error {
	switch {
	case c.IsNull(i) && n.required:
		return errNull
	case c.IsNull(i):
		n.endAt(repetition, n.definition-1)
	case n.leaf != nil:
		v, err := n.leaf.convert(s, c, i)
		n.leaf.slots = append(n.leaf.slots, slot{v, n.leaf.tags[repetition]})
		return err
	case n.kind == batch.Struct:
		for _, field := range n.children {
			if err := field.shred(s, c.Child(field.from), i, repetition); err != nil {
				return err
			}
		}
	default:
		from, to := c.Elements(i)
		if from == to {
			n.endAt(repetition, n.definition)
		}
		for element := from; element < to; element++ {
			if err := n.children[0].shred(s, c.Child(0), element, repetition); err != nil {
				return err
			}
			repetition = n.repetition
		}
	}
	return nil
}

// endAt tells the leaves of a value that is NULL or empty.
func (n *part) endAt(repetition, definition int) {
	for _, l := range n.leaves {
		l.slots = append(l.slots, l.null(repetition, definition))
	}
}

// slotCost is about what a value takes, beside its own bytes, on its way into a page.
const slotCost = 64

// cost estimates the memory that writing the slots from..to takes, in time that does not grow with them.
func (n *part) cost(c *batch.Column, from, to int) int64 {
	cost := int64(to-from) * slotCost
	switch {
	case from == to:
	case n.leaf != nil && (n.kind == batch.Struct || len(c.Field().Fields) > 0):
		cost += 4*rowsize.Weight(c, from, to) + 6*textBytes(c, from, to)
	case n.leaf != nil:
		cost += 3 * textBytes(c, from, to)
	case n.kind == batch.Struct:
		for _, field := range n.children {
			cost += field.cost(c.Child(field.from), from, to)
		}
	default:
		first, _ := c.Elements(from)
		_, last := c.Elements(to - 1)
		cost = cost*int64(len(n.leaves)) + n.children[0].cost(c.Child(0), first, last)
	}
	return cost
}

// textBytes returns the size of the values of variable length in and below the slots from..to.
func textBytes(c *batch.Column, from, to int) (size int64) {
	switch field := c.Field(); {
	case from == to || field.Kind.Width() > 0:
	case field.Kind == batch.Struct:
		for i := range field.Fields {
			size += textBytes(c.Child(i), from, to)
		}
	case len(field.Fields) > 0:
		first, _ := c.Elements(from)
		_, last := c.Elements(to - 1)
		size = textBytes(c.Child(0), first, last)
	default:
		size = int64(len(c.Span(from, to)))
	}
	return size
}
