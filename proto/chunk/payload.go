package chunk

import (
	"errors"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// DecodeJSON is Decode for the JSON payload of RisingWave v1.2. Each line must have every column and
// no other key.
func (d *Decoder) DecodeJSON(dst *batch.Builder, payload *pb.JsonPayload) error {
	defer d.release()
	d.size = d.overhead
	for i, row := range payload.GetRowOps() {
		if op := row.GetOpType(); op < pb.Op_INSERT || op > pb.Op_UPDATE_DELETE {
			return fmt.Errorf("row %d has the unknown op %d", i, op)
		}
		if err := d.readLine(row.GetLine(), nil); err != nil {
			return fmt.Errorf("row %d: %w", i, err)
		}
	}
	for _, row := range payload.GetRowOps() {
		dst.AppendOp(batch.Op(row.GetOpType()))
		_ = d.readLine(row.GetLine(), dst) // cannot fail: the first pass has read the same line
	}
	return nil
}

// columns is a batch.Builder or the builder of a struct. Here and below, a nil builder means the
// first pass, which reads everything and stores nothing.
type columns func(position int) *batch.ColumnBuilder

func (d *Decoder) readLine(line string, dst *batch.Builder) error {
	d.line = append(d.line[:0], line...)
	t := tokens{d.line}
	if dst != nil {
		t.next()
		return d.readObject(&t, &d.row, dst.Column)
	}
	if _, err := checkJSON(d.line); err != nil {
		return err
	}
	if t.next()[0] != '{' {
		return errors.New("the line is not a JSON object")
	}
	if err := d.charge(1); err != nil {
		return err
	}
	return d.readObject(&t, &d.row, nil)
}

// readObject reads the members of a row or a struct, up to the closing brace.
func (d *Decoder) readObject(t *tokens, n *node, dst columns) (err error) {
	if n.byName == nil {
		n.byName = make(map[string]int, len(n.children))
		for i := range n.children {
			n.byName[n.children[i].field.Name] = i
		}
	}
	d.objects++
	object := d.objects
	for key := t.next(); key[0] != '}'; key = t.next() {
		if d.unquoted, err = appendUnquoted(d.unquoted[:0], key); err != nil {
			return err
		}
		i, ok := n.byName[string(d.unquoted)]
		if !ok {
			return fmt.Errorf("the key %.60q is not in the schema", d.unquoted)
		}
		child := &n.children[i]
		if child.seenIn == object {
			return inField(child.field.Name, errors.New("the key appears twice"))
		}
		child.seenIn = object
		var c *batch.ColumnBuilder
		if dst != nil {
			c = dst(i)
		}
		if err := d.readValue(t.next(), t, child, c); err != nil {
			return inField(child.field.Name, err)
		}
	}
	for i := range n.children {
		if child := &n.children[i]; child.seenIn != object {
			return inField(child.field.Name, errors.New("the key is missing"))
		}
	}
	return nil
}

// readValue reads the value that starts with token.
func (d *Decoder) readValue(token []byte, t *tokens, n *node, c *batch.ColumnBuilder) error {
	kind := n.field.Kind
	if token[0] == 'n' {
		if c == nil {
			return d.charge(n.nullSize)
		}
		c.AppendNull()
		return nil
	}
	if c == nil {
		if err := d.charge(slotSize(kind) + 1); err != nil {
			return err
		}
	}
	switch {
	case kind == batch.Struct && token[0] == '{' && c == nil:
		return d.readObject(t, n, nil)
	case kind == batch.Struct && token[0] == '{':
		c.Extend(1)
		return d.readObject(t, n, c.Child)
	case kind == batch.List && token[0] == '[':
		return d.readList(t, &n.children[0], c)
	}
	value, err := d.scalar(kind, token)
	switch {
	case err != nil:
		return err
	case c == nil && kind.Width() == 0:
		return d.charge(len(value))
	case c == nil:
	case kind.Width() == 0:
		c.AppendBytes(value)
	default:
		copy(c.Extend(1), value)
	}
	return nil
}

func (d *Decoder) readList(t *tokens, element *node, c *batch.ColumnBuilder) error {
	var elements *batch.ColumnBuilder
	if c != nil {
		elements = c.Child(0)
	}
	count := 0
	for token := t.next(); token[0] != ']'; token = t.next() {
		if err := d.readValue(token, t, element, elements); err != nil {
			return inField(element.field.Name, err)
		}
		count++
	}
	if c != nil {
		c.AppendElements(count)
	}
	return nil
}
