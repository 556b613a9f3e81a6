package chunk

import (
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// This file is the second pass. It trusts what the first has checked.

func (n *node) grow(c *batch.ColumnBuilder) {
	c.Grow(n.slots, n.textSize)
	for i := range n.children {
		n.children[i].grow(c.Child(i))
	}
}

// fill appends the next count slots of n to c.
func (d *Decoder) fill(c *batch.ColumnBuilder, n *node, count int) {
	for end := n.next + count; n.next < end; {
		run := end - n.next
		if n.nulls > 0 {
			run = n.present.run(n.next, end)
		}
		if n.present.get(n.next) {
			d.fillPresent(c, n, run)
			n.next += run
			continue
		}
		n.skip(run)
		for range run {
			c.AppendNull()
		}
	}
}

// skip passes over the next count slots. They may hold values: the wire lets the fields of a NULL
// struct be anything, and a batch does not.
func (n *node) skip(count int) {
	values := n.present.count(n.next, n.next+count)
	n.next += count
	switch n.layout {
	case packed:
		if n.field.Kind != batch.Timestamp {
			n.take(values * packedWidth(n.field.Kind))
			return
		}
		for range values {
			n.take(timestampWidth(n.values))
		}
	case items:
		n.take(8 * values)
	case packedFloats:
		n.take(4 * values * n.field.Dimension)
	case childPerPart:
		for i := range n.children {
			n.children[i].skip(count)
		}
	case childElements:
		elements := 0
		for range count {
			elements += n.nextSpan()
		}
		n.children[0].skip(elements)
	}
}

// take consumes size bytes of n.values.
func (n *node) take(size int) (taken []byte) {
	taken, n.values = n.values[:size], n.values[size:]
	return taken
}

// nextSpan returns how many elements the next slot has.
func (n *node) nextSpan() int {
	start := n.lastOffset
	n.lastOffset, _ = n.offsets.read()
	return int(n.lastOffset - start)
}

func (d *Decoder) fillPresent(c *batch.ColumnBuilder, n *node, count int) {
	switch n.layout {
	case packed:
		n.fillPacked(c, count)
	case bitPerSlot:
		out := c.Extend(count)
		for i := range out {
			slot := n.next + i
			out[i] = n.values[slot>>3] >> (slot & 7) & 1
		}
	case items:
		for i := range count {
			item := n.item(i)
			if n.field.Kind == batch.JSONB {
				d.value = appendJSONBItem(d.value[:0], item)
				item = d.value
			}
			c.AppendBytes(item)
		}
		n.take(8 * count)
	case document:
		for slot := n.next; slot < n.next+count; slot++ {
			d.value = n.jsonbb.appendEntry(d.value[:0], n.data, le.Uint32(n.values[4*slot:]))
			c.AppendBytes(d.value)
		}
	case childPerPart:
		c.Extend(count)
		for i := range n.children {
			d.fill(c.Child(i), &n.children[i], count)
		}
	case childElements:
		elements := 0
		for range count {
			span := n.nextSpan()
			c.AppendElements(span)
			elements += span
		}
		d.fill(c.Child(0), &n.children[0], elements)
	case packedFloats:
		for range count {
			c.AppendElements(n.field.Dimension)
		}
		out := c.Child(0).Extend(count * n.field.Dimension)
		copy(out, n.take(len(out)))
	}
}

func (n *node) fillPacked(c *batch.ColumnBuilder, count int) {
	kind := n.field.Kind
	if kind == batch.Decimal {
		var text [maxDecimalText]byte
		for range count {
			c.AppendBytes(appendDecimalText(text[:0], (*decimal)(n.take(decimalWidth))))
		}
		return
	}
	out := c.Extend(count)
	if kind == batch.Timestamp {
		for ; len(out) > 0; out = out[16:] {
			putTimestamp(out, n.take(timestampWidth(n.values)))
		}
		return
	}
	in := n.take(len(out))
	switch kind {
	case batch.Int16:
		for i := 0; i < len(in); i += 2 {
			le.PutUint16(out[i:], be.Uint16(in[i:]))
		}
	case batch.Int32, batch.Float32:
		for i := 0; i < len(in); i += 4 {
			le.PutUint32(out[i:], be.Uint32(in[i:]))
		}
	case batch.Date:
		for i := 0; i < len(in); i += 4 {
			le.PutUint32(out[i:], be.Uint32(in[i:])-dayOf1970)
		}
	case batch.Interval:
		for i := 0; i < len(in); i += 16 {
			le.PutUint32(out[i:], be.Uint32(in[i:]))
			le.PutUint32(out[i+4:], be.Uint32(in[i+4:]))
			le.PutUint64(out[i+8:], be.Uint64(in[i+8:]))
		}
	case batch.Int256:
		for i := 0; i < len(in); i += 8 {
			le.PutUint64(out[i^24:], be.Uint64(in[i:])) // the XOR reverses each value's four words
		}
	default:
		for i := 0; i < len(in); i += 8 {
			le.PutUint64(out[i:], be.Uint64(in[i:]))
		}
	}
}

func putTimestamp(out, in []byte) {
	if len(in) == 12 {
		le.PutUint64(out, be.Uint64(in)^wideTimestamp)
		le.PutUint32(out[8:], be.Uint32(in[8:]))
		return
	}
	t := time.UnixMicro(int64(be.Uint64(in)))
	le.PutUint64(out, uint64(t.Unix()))
	le.PutUint32(out[8:], uint32(t.Nanosecond()))
}
