package jsonstyle

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Check finds keys that lose something when they are encoded, which would let one row replace
// another. In any column it finds infinite dates and timestamps that would have to be numbers.
type Check struct {
	schema  *batch.Schema
	options encode.Options
	finite  bool
	// columns are those that can hold such a value.
	columns []checked
}

type checked struct {
	position int
	key      bool
}

// NewCheck returns the check of a schema's rows.
func NewCheck(schema *batch.Schema, options encode.Options) *Check {
	return (&Check{schema: schema, options: options}).prepare()
}

// Finite returns a check that also finds NaN and infinite floats in any column.
func (k *Check) Finite() *Check {
	return (&Check{schema: k.schema, options: k.options, finite: true}).prepare()
}

func (k *Check) prepare() *Check {
	for position, column := range k.schema.Columns {
		if key := slices.Contains(k.schema.Key, position); k.atRisk(column.Type, key) {
			k.columns = append(k.columns, checked{position, key})
		}
	}
	return k
}

func (k *Check) atRisk(t batch.Type, key bool) bool {
	switch t.Kind {
	case batch.Date:
		return k.options.Date == "number" || k.options.Date == "unix_day"
	case batch.Time:
		return key && k.options.Time == "milli"
	case batch.Timestamp:
		return k.options.Timestamp == "milli"
	case batch.Timestamptz:
		return k.options.Timestamptz == "milli" || k.options.Timestamptz == "micro"
	case batch.JSONB:
		return key && k.options.JSONB == "dynamic"
	case batch.Float32, batch.Float64:
		return k.finite || key && k.options.NonFinite == "null"
	}
	return slices.ContainsFunc(t.Fields, func(field batch.Field) bool { return k.atRisk(field.Type, key) })
}

// Lossy returns the first such column of a row, and a reason for sdk.Reject; or a nil reason. Of a row
// that is removed it looks at the key alone.
func (k *Check) Lossy(row batch.Row) (column string, reason error) {
	for _, column := range k.columns {
		if !column.key && row.Op().Removes() {
			continue
		}
		c := row.Batch.Column(column.position)
		if reason := k.check(c, row.Index, column.key); reason != "" {
			return c.Field().Name, errors.New(reason)
		}
	}
	return "", nil
}

func (k *Check) check(c *batch.Column, i int, key bool) (reason string) {
	kind := c.Field().Kind
	if c.IsNull(i) || !k.atRisk(c.Field().Type, key) {
		return ""
	}
	var nanos int64
	switch kind {
	case batch.Date:
	case batch.Time:
		nanos = c.Int64(i)
	case batch.Timestamp:
		_, fraction := c.Timestamp(i)
		nanos = int64(fraction)
	case batch.Timestamptz:
		if k.options.Timestamptz == "milli" {
			nanos = c.Int64(i) % 1e6 * 1e3
		}
	case batch.JSONB:
		if c.Text(i) == "null" {
			return "in a key, JSON's null could not be told from NULL; set jsonb.handling.mode to string"
		}
		return ""
	case batch.Float32:
		return k.checkFloat(float64(c.Float32(i)))
	case batch.Float64:
		return k.checkFloat(c.Float64(i))
	default:
		return k.checkInside(c, i, key)
	}
	switch {
	case kind != batch.Time && c.Infinite(i) != 0:
		return "infinity has no number; set " + kind.String() + ".handling.mode to a string"
	case key && nanos%1e6 != 0:
		return "in whole milliseconds the key could not be told from another; set " + kind.String() + ".handling.mode to a string"
	}
	return ""
}

func (k *Check) checkFloat(f float64) (reason string) {
	switch {
	case !math.IsNaN(f) && !math.IsInf(f, 0):
		return ""
	case k.finite:
		return "it is not finite, and a reader that follows the schema would take it for 0; choose a float.handling.mode"
	}
	return "as null the key could not be told from another; set float.handling.mode to string"
}

func (k *Check) checkInside(c *batch.Column, i int, key bool) (reason string) {
	from, to := i, i+1
	if c.Field().Kind != batch.Struct {
		from, to = c.Elements(i)
	}
	for child := range c.Field().Fields {
		for slot := from; slot < to; slot++ {
			reason = cmp.Or(reason, k.check(c.Child(child), slot, key))
		}
	}
	return reason
}
