package chunk

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Append appends a batch as a serialized StreamChunk, in the forms that current RisingWave sends.
// It fails on a value that has no wire form, and then returns dst as it was.
//
// A chunk holds jsonb as RisingWave does: with sorted, unique keys, and with each number as a
// 64-bit integer or else as the nearest float64.
func Append(dst []byte, b *batch.Batch) ([]byte, error) {
	w := chunkWriter{messageWriter: messageWriter{slices.Grow(dst, b.Size())}}
	if b.Len() > 0 {
		w.varint(chunkCardinality, uint64(b.Len()))
	}
	ops := w.open(chunkOps)
	for row := range b.Len() {
		w.buf = append(w.buf, byte(b.Op(row)))
	}
	w.closeUnlessEmpty(ops)
	for i := range b.Schema().Columns {
		if err := w.array(chunkColumns, b.Column(i), 0, b.Len()); err != nil {
			return dst, err
		}
	}
	return w.buf, nil
}

type chunkWriter struct {
	messageWriter
	jsonbb jsonbbWriter
}

// array writes the slots from..to as an Array message.
func (w *chunkWriter) array(number protowire.Number, c *batch.Column, from, to int) (err error) {
	field := c.Field()
	for i := from; i < to; i++ {
		if c.IsUnchanged(i) {
			return inField(field.Name, atSlot(i, errors.New("a chunk cannot leave a value unchanged")))
		}
	}
	start := w.open(number)
	w.varint(arrayType, uint64(wireTypes[field.Kind].array))
	w.bitmap(arrayNullBitmap, from, to, func(i int) bool { return !c.IsNull(i) })
	switch field.Kind {
	case batch.Boolean:
		w.bitmap(arrayValues, from, to, c.Bool)
	case batch.Varchar, batch.Bytea, batch.Variant:
		w.items(c, from, to)
	case batch.JSONB:
		err = w.document(c, from, to)
	case batch.Struct:
		err = w.structData(c, from, to)
	case batch.List, batch.Map, batch.Vector:
		err = w.listData(c, from, to)
	default:
		w.buffer(arrayValues, func() { err = w.packed(c, from, to) })
	}
	if err != nil {
		return inField(field.Name, err)
	}
	w.close(start)
	return nil
}

func (w *chunkWriter) bitmap(number protowire.Number, from, to int, isSet func(int) bool) {
	w.buffer(number, func() { w.buf = appendBitmap(w.buf, from, to, isSet) })
}

func (w *chunkWriter) packed(c *batch.Column, from, to int) (err error) {
	for i := from; i < to; i++ {
		if c.IsNull(i) {
			continue
		}
		if w.buf, err = appendPacked(w.buf, c, i); err != nil {
			return atSlot(i, err)
		}
	}
	return nil
}

func appendPacked(dst []byte, c *batch.Column, i int) ([]byte, error) {
	switch c.Field().Kind {
	case batch.Int16:
		return be.AppendUint16(dst, uint16(c.Int16(i))), nil
	case batch.Int32:
		return be.AppendUint32(dst, uint32(c.Int32(i))), nil
	case batch.Float32:
		return be.AppendUint32(dst, math.Float32bits(c.Float32(i))), nil
	case batch.Float64:
		return be.AppendUint64(dst, math.Float64bits(c.Float64(i))), nil
	case batch.Decimal:
		v, err := parseDecimal(c.Text(i))
		return append(dst, v[:]...), err
	case batch.Date:
		if c.Int32(i) > math.MaxInt32-dayOf1970 {
			return dst, errors.New("the date is too late for a chunk")
		}
		return be.AppendUint32(dst, uint32(c.Int32(i)+dayOf1970)), nil
	case batch.Timestamp:
		seconds, nanos := c.Timestamp(i)
		if topBitsDiffer(uint64(seconds)) {
			return dst, errors.New("the timestamp is too far from 1970 for a chunk")
		}
		return be.AppendUint32(be.AppendUint64(dst, uint64(seconds)^wideTimestamp), nanos), nil
	case batch.Interval:
		v := c.Interval(i)
		dst = be.AppendUint32(be.AppendUint32(dst, uint32(v.Months)), uint32(v.Days))
		return be.AppendUint64(dst, uint64(v.Micros)), nil
	case batch.Int256:
		v := c.Int256(i)
		slices.Reverse(v[:])
		return append(dst, v[:]...), nil
	default:
		return be.AppendUint64(dst, uint64(c.Int64(i))), nil
	}
}

func (w *chunkWriter) items(c *batch.Column, from, to int) {
	w.buffer(arrayValues, func() {
		var end uint64
		w.buf = be.AppendUint64(w.buf, 0)
		for i := from; i < to; i++ {
			if !c.IsNull(i) {
				end += uint64(len(c.Bytes(i)))
				w.buf = be.AppendUint64(w.buf, end)
			}
		}
	})
	w.buffer(arrayValues, func() {
		for i := from; i < to; i++ {
			if !c.IsNull(i) {
				w.buf = append(w.buf, c.Bytes(i)...)
			}
		}
	})
}

func (w *chunkWriter) document(c *batch.Column, from, to int) error {
	if err := w.jsonbb.column(c, from, to); err != nil {
		return err
	}
	w.buffer(arrayValues, func() { w.buf = append(w.buf, w.jsonbb.buf...) })
	return nil
}

func (w *chunkWriter) dataType(number protowire.Number, t batch.Type) (err error) {
	start := w.open(number)
	if w.buf, err = (proto.MarshalOptions{}).MarshalAppend(w.buf, dataType(t)); err != nil {
		return fmt.Errorf("type %s: %w", t, err)
	}
	w.close(start)
	return nil
}

func (w *chunkWriter) structData(c *batch.Column, from, to int) error {
	start, fields := w.open(arrayStructData), c.Field().Fields
	for i := range fields {
		if err := w.array(structChildren, c.Child(i), from, to); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if err := w.dataType(structTypes, f.Type); err != nil {
			return err
		}
	}
	w.close(start)
	return nil
}

func (w *chunkWriter) listData(c *batch.Column, from, to int) error {
	var first, last int
	if from < to {
		first, _ = c.Elements(from)
		_, last = c.Elements(to - 1)
	}
	field, child := c.Field(), c.Child(0)
	if field.Kind == batch.Vector {
		w.buffer(arrayValues, func() {
			for e := first; e < last; e++ {
				w.buf = le.AppendUint32(w.buf, math.Float32bits(child.Float32(e)))
			}
		})
	}
	start := w.open(arrayListData)
	offsets := w.open(listOffsets)
	w.buf = append(w.buf, 0)
	for i := from; i < to; i++ {
		_, end := c.Elements(i)
		w.buf = protowire.AppendVarint(w.buf, uint64(end-first))
	}
	w.close(offsets)
	if field.Kind != batch.Vector {
		if err := w.array(listValue, child, first, last); err != nil {
			return err
		}
	}
	if err := w.dataType(listValueType, child.Field().Type); err != nil {
		return err
	}
	if field.Kind == batch.Vector {
		w.varint(listElemSize, uint64(field.Dimension))
	}
	w.close(start)
	return nil
}
