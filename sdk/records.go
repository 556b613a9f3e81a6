package sdk

import (
	"bytes"
	"encoding/binary"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Records holds a run of rows that the host has encoded, for a target that takes them one by one: a
// JSON or CSV record for each row, or in the format "text" each value's plain text.
//
// What its methods return is valid until the next Encode, and must not be changed.
type Records struct {
	encoder *Encoder
	output  bytes.Buffer
	// items has where each record or value starts in data, after its size. A row has width of them.
	data        []byte
	items       []uint32
	from, width int
}

// NewRecords returns empty Records for rows of the schema.
func NewRecords(schema *batch.Schema, options encode.Options) (r *Records, err error) {
	r = &Records{width: 1}
	if options.Sized = true; options.Format == "text" {
		if r.width = len(options.Columns); r.width == 0 {
			r.width = len(schema.Columns)
		}
		if options.OpField != "" {
			r.width++
		}
	}
	if r.encoder, err = NewEncoder(&r.output, schema, options, 0); err != nil {
		return nil, err
	}
	return r, nil
}

// Encode replaces what r holds by the rows from..to.
func (r *Records) Encode(rows *batch.Batch, from, to int) error {
	r.output.Reset()
	r.items, r.from = r.items[:0], from
	if _, err := r.encoder.Encode(rows, from, to); err != nil {
		return err
	}
	data, items := r.output.Bytes(), r.items
	for at := uint32(0); int(at) < len(data); {
		size := binary.LittleEndian.Uint32(data[at:])
		at += 4
		if items = append(items, at); size != encode.NullSize {
			at += size
		}
	}
	r.data, r.items = data, items
	return nil
}

// Record returns the JSON or CSV of a row, by its index in the batch, without a line end.
func (r *Records) Record(row int) []byte { return r.Value(row, 0) }

// Value returns the text of a row's nth encoded column in the format "text". It is nil only for NULL.
func (r *Records) Value(row, n int) []byte {
	start := r.items[(row-r.from)*r.width+n]
	size := binary.LittleEndian.Uint32(r.data[start-4:])
	if size == encode.NullSize {
		return nil
	}
	return r.data[start : start+size : start+size]
}

// Close frees the host's encoder.
func (r *Records) Close() error { return r.encoder.Close() }
