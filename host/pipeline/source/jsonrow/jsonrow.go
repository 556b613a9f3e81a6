// Package jsonrow makes rows of JSON objects, and learns columns from them. It never rounds, except
// that a float takes the nearest value; what does not fit is refused.
//
// A field belongs to the column of the same name, or else to the only one whose name has the same Fold.
// A column without a field is NULL.
package jsonrow

import (
	"fmt"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Options change how a Decoder reads.
type Options struct {
	// Declared says that someone chose the columns. Fields without a column are then ignored, where
	// otherwise they are an UnknownFieldError, and a number may be a string with leading zeros.
	Declared bool
	// Tick, if set, is what an integer counts in a time, timestamp or timestamptz column, from midnight
	// or from 1970. It divides a second.
	Tick time.Duration
	// Days lets an integer in a date column count days from 1970.
	Days bool
}

// Decoder reads objects as rows of one schema. It is not for two goroutines at once.
type Decoder struct {
	splitter Splitter
	matcher  *matcher
	readers  []reader
}

// NewDecoder returns a Decoder for a valid schema.
func NewDecoder(schema *batch.Schema, options Options) *Decoder {
	d := &Decoder{matcher: newMatcher(schema.Columns, options.Declared)}
	for _, column := range schema.Columns {
		d.readers = append(d.readers, options.reader(column.Type))
	}
	return d
}

// AppendMembers adds an object that has been taken apart as one row to a builder of the schema. No two
// members have the same name. After an error the builder is as it was.
func (d *Decoder) AppendMembers(rows *batch.Builder, op batch.Op, members []Member) error {
	before := rows.Len()
	rows.AppendOp(op)
	err := d.fill(rows.Column, members)
	if err != nil {
		rows.Truncate(before)
	}
	return err
}

func (d *Decoder) fill(column func(int) *batch.ColumnBuilder, members []Member) error {
	chosen, err := d.matcher.deal(members)
	if err != nil {
		return err
	}
	for i, position := range chosen {
		if position == none {
			column(i).AppendNull()
		} else if value := members[position].Value; value == nil {
			column(i).AppendUnchanged()
		} else if err := d.readers[i].read(column(i), value); err != nil {
			return fmt.Errorf("field %.100q: %w", members[position].Name, err)
		}
	}
	return nil
}
