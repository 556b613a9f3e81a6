package chunk

import (
	"errors"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// array is what the first pass has found out about one Array message. The second pass consumes it.
type array struct {
	message []byte
	slots   int
	nulls   int
	present bitmap
	layout  layout
	// values holds the packed values, the bits of booleans, the offsets into data, or the entries of
	// a jsonbb document whose payloads are data.
	values, data []byte
	textSize     int // of all values of a variable-length kind, once decoded
	jsonbb       jsonbbReader
	offsets      varints // of a list
	lastOffset   uint64
	next         int // the slot that the second pass reads next
}

// layout is one of the ways in which an array holds its values. A kind may have several.
type layout uint8

const (
	packed        layout = iota // fixed-width values, none for a NULL
	bitPerSlot                  // booleans
	items                       // offsets and data
	document                    // one jsonbb array
	childPerPart                // the fields of a struct
	childElements               // offsets into one child array
	packedFloats                // vectors
)

// arrayParts holds the fields of an Array message.
type arrayParts struct {
	arrayType            uint64
	nullBitmap           []byte
	buffers              [2][]byte
	bufferCount          int
	structData, listData []byte
}

func (p *arrayParts) read(message []byte) (err error) {
	f := fields{rest: message}
	for f.next() {
		switch f.number {
		case arrayType:
			p.arrayType = f.uint()
		case arrayNullBitmap:
			f.once(&p.nullBitmap)
		case arrayValues:
			if buffer := f.bytes(); p.bufferCount < len(p.buffers) {
				if p.buffers[p.bufferCount], err = readBuffer(buffer); err != nil {
					return err
				}
			}
			p.bufferCount++
		case arrayStructData:
			f.once(&p.structData)
		case arrayListData:
			f.once(&p.listData)
		}
	}
	if f.err != nil {
		return f.err
	}
	p.nullBitmap, err = readBuffer(p.nullBitmap)
	return err
}

// layout returns how these parts hold values of type t, if they do.
func (p *arrayParts) layout(t *batch.Type) (layout, error) {
	l, buffers := packed, 1
	switch kind := t.Kind; {
	case kind == batch.Boolean:
		l = bitPerSlot
	case kind == batch.JSONB && p.bufferCount != 2:
		l = document
	case kind == batch.Varchar || kind == batch.Bytea || kind == batch.Variant || kind == batch.JSONB:
		l, buffers = items, 2
	case kind == batch.Struct:
		l, buffers = childPerPart, 0
	case kind == batch.Vector && p.bufferCount > 0:
		l = packedFloats
	case kind == batch.List || kind == batch.Map || kind == batch.Vector:
		l, buffers = childElements, 0
	}
	vectorAsList := t.Kind == batch.Vector && l == childElements && p.arrayType == uint64(pb.ArrayType_LIST)
	switch {
	case p.arrayType != uint64(wireTypes[t.Kind].array) && !vectorAsList:
		return 0, fmt.Errorf("the chunk has array type %s where the schema has %s", arrayTypeName(p.arrayType), t.Kind)
	case p.bufferCount != buffers:
		return 0, fmt.Errorf("the array has %d value buffers instead of %d", p.bufferCount, buffers)
	case p.structData != nil && l != childPerPart, p.listData != nil && l != childElements && l != packedFloats:
		return 0, fmt.Errorf("the array has nested data that does not belong to type %s", t.Kind)
	}
	return l, nil
}

func arrayTypeName(number uint64) string {
	if number >= 1<<31 {
		return fmt.Sprint(number)
	}
	return pb.ArrayType(number).String()
}

// checkArray is the first pass over n.message, which must have so many slots.
func (d *Decoder) checkArray(n *node, slots int) error {
	if err := d.checkParts(n, slots); err != nil {
		return inField(n.field.Name, err)
	}
	return nil
}

func (d *Decoder) checkParts(n *node, slots int) (err error) {
	var p arrayParts
	if err := p.read(n.message); err != nil {
		return err
	}
	if n.layout, err = p.layout(&n.field.Type); err != nil {
		return err
	}
	if n.present, err = readBitmap("null bitmap", p.nullBitmap, slots); err != nil {
		return err
	}
	if slots > maxDecodedSize/slotSize(n.field.Kind) {
		return errTooLarge
	}
	if err := d.charge(slots*slotSize(n.field.Kind) + len(n.present)); err != nil {
		return err
	}
	n.slots, n.nulls = slots, slots-n.present.count(0, slots)
	n.values, n.data = p.buffers[0], p.buffers[1]
	switch n.layout {
	case packed:
		err = n.checkPacked()
	case bitPerSlot:
		n.values, err = readBitmap("bitmap of values", n.values, slots)
	case items:
		err = n.checkItems()
	case document:
		err = n.checkDocument()
	case childPerPart:
		err = d.checkStruct(n, p.structData)
	case childElements, packedFloats:
		err = d.checkElements(n, p.listData)
	}
	if err != nil {
		return err
	}
	return d.charge(n.textSize)
}

func (d *Decoder) checkStruct(n *node, message []byte) error {
	f, count := fields{rest: message}, 0
	for f.next() {
		if f.number == structChildren {
			if child := f.bytes(); count < len(n.children) {
				n.children[count].message = child
			}
			count++
		}
	}
	switch {
	case f.err != nil:
		return f.err
	case count != len(n.children):
		return fmt.Errorf("the struct has %d fields in the chunk and %d in the schema", count, len(n.children))
	}
	for i := range n.children {
		if err := d.checkArray(&n.children[i], n.slots); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) checkElements(n *node, message []byte) error {
	f, child, dimension := fields{rest: message}, &n.children[0], uint64(n.field.Dimension)
	for f.next() {
		switch {
		case f.number == listValue:
			f.once(&child.message)
		case f.number == listElemSize && n.field.Kind == batch.Vector:
			dimension = f.uint()
		}
	}
	switch {
	case f.err != nil:
		return f.err
	case dimension != uint64(n.field.Dimension):
		return fmt.Errorf("the vectors have %d dimensions in the chunk and %d in the schema", dimension, n.field.Dimension)
	case n.layout == childElements && child.message == nil:
		return errors.New("the array of elements is missing")
	case n.layout == packedFloats && child.message != nil:
		return errors.New("the vectors have both packed floats and an array of elements")
	}
	elements, err := n.checkOffsets(message)
	if err != nil {
		return err
	}
	if n.layout == packedFloats {
		if len(n.values) != 4*elements {
			return fmt.Errorf("%d bytes do not make %d floats", len(n.values), elements)
		}
		child.slots = elements
		return d.charge(len(n.values))
	}
	if err := d.checkArray(child, elements); err != nil {
		return err
	}
	switch {
	case n.field.Kind == batch.Vector && child.nulls > 0:
		return errors.New("a vector holds a NULL")
	case n.field.Kind == batch.Map && child.nulls+child.children[0].nulls > 0:
		return errors.New("a map has a NULL key")
	}
	return nil
}

// checkOffsets returns how many elements the offsets of a ListArrayData span, and leaves n.offsets
// at the end of the first slot.
func (n *node) checkOffsets(message []byte) (elements int, err error) {
	offsets := newVarints(message, listOffsets)
	last, ok := offsets.read()
	if last != 0 {
		return 0, fmt.Errorf("the offsets start at %d instead of 0", last)
	}
	n.offsets = offsets
	count := 0
	for ; ok; count++ {
		var end uint64
		if end, ok = offsets.read(); !ok || count >= n.slots {
			continue
		}
		if err := n.checkSpan(count, last, end); err != nil {
			return 0, atSlot(count, err)
		}
		last = end
	}
	if offsets.err == nil && count != n.slots+1 {
		return 0, fmt.Errorf("there are %d offsets for %d slots", count, n.slots)
	}
	return int(last), offsets.err
}

func (n *node) checkSpan(slot int, start, end uint64) error {
	switch present := n.present.get(slot); {
	case end < start:
		return fmt.Errorf("the offsets fall from %d to %d", start, end)
	case end > maxDecodedSize:
		return fmt.Errorf("the offsets claim %d elements: %w", end, errTooLarge)
	case !present && end != start:
		return fmt.Errorf("a NULL has %d elements", end-start)
	case present && n.field.Kind == batch.Vector && end-start != uint64(n.field.Dimension):
		return fmt.Errorf("the vector has %d dimensions instead of %d", end-start, n.field.Dimension)
	}
	return nil
}
