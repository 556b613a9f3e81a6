package parquetread

import "github.com/sinkhost/sinkhost/abi/batch"

// read adds one slot to out. The next value of each of the part's leaves must have that repetition level.
func (r *Reader) read(n *part, out *batch.ColumnBuilder, repetition byte) error {
	if err := r.spend(n.weight); err != nil {
		return err
	} else if n.stored == nil {
		out.AppendNull()
		return nil
	}
	definition, err := r.peek(n.leaves[0], repetition)
	switch {
	case err != nil:
		return err
	case definition < n.stored.definition:
		out.AppendNull()
		return r.pass(n, repetition, definition)
	case n.leaf != nil:
		value := n.leaf.chunk.take()
		if err := r.spend(int64(len(value)) + n.leaf.growth); err != nil {
			return err
		}
		return n.leaf.convert(out, value)
	case n.repeating != nil:
		return r.readElements(n, out, repetition, definition)
	}
	out.Extend(1)
	for i, field := range n.children {
		if err := r.read(field, out.Child(i), repetition); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readElements(n *part, out *batch.ColumnBuilder, repetition, definition byte) (err error) {
	count, first := 0, n.leaves[0]
	more := definition >= n.repeating.definition
	if !more {
		err = r.pass(n, repetition, definition)
	}
	for ; more && err == nil; repetition, count = n.repeating.repetition, count+1 {
		if err = r.read(n.children[0], out.Child(0), repetition); err == nil {
			err = r.load(first)
		}
		more = err == nil && !first.chunk.exhausted() && first.chunk.repetition() >= n.repeating.repetition
	}
	if field := out.Field(); err == nil && field.Kind == batch.Vector && count != field.Dimension {
		return mismatch("a list of %d elements is no %s", count, field.Type)
	}
	out.AppendElements(count)
	return err
}

// peek returns the definition level of a leaf's next value.
func (r *Reader) peek(l *leaf, repetition byte) (byte, error) {
	c := &l.chunk
	if c.at == c.count {
		if err := r.load(l); err != nil {
			return 0, err
		} else if c.exhausted() {
			return 0, damaged("%q has too few values", l.stored.Name)
		}
	}
	if c.repetition() != repetition {
		return 0, damaged("the lists of %q do not line up", l.stored.Name)
	} else if l.stored.definition == 0 {
		return 0, nil
	}
	return c.definitions[c.at], nil
}

// pass moves the leaves past a value that is NULL or empty.
func (r *Reader) pass(n *part, repetition, definition byte) error {
	for _, l := range n.leaves {
		if own, err := r.peek(l, repetition); err != nil {
			return err
		} else if own != definition {
			return damaged("the NULLs of %q do not line up", l.stored.Name)
		}
		l.chunk.at++
	}
	return r.spend(int64(len(n.leaves) - 1))
}
