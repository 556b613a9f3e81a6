// Package rowsize refuses rows whose text would be far larger than the rows themselves. A list of
// empty structs takes no bytes in a batch, and a field's name is written again for each element, so
// a small row could otherwise make the host build gigabytes.
package rowsize

import "github.com/sinkhost/sinkhost/abi/batch"

// Limit is the most that one row may weigh.
const Limit = 256 << 20

// Weight estimates the text of a column's slots from..to, which must be verified, in time that does
// not grow with them. Escapes and long numbers can multiply it by a small factor, and no more.
func Weight(c *batch.Column, from, to int) int64 {
	field := c.Field()
	weight := int64(to-from) * int64(len(field.Name)+4+field.Kind.Width())
	switch {
	case from == to:
	case field.Kind == batch.Struct:
		for i := range field.Fields {
			weight += Weight(c.Child(i), from, to)
		}
	case len(field.Fields) > 0:
		first, _ := c.Elements(from)
		_, last := c.Elements(to - 1)
		weight += Weight(c.Child(0), first, last)
	}
	return min(weight, Limit+1)
}

// Heavy returns the first of the rows from..to that weighs more than Limit, and the column that
// takes it there.
func Heavy(rows *batch.Batch, from, to int) (row int, column string, found bool) {
	var weight int64
	for i, field := range rows.Schema().Columns {
		if weight += Weight(rows.Column(i), from, to); weight <= Limit {
			continue
		}
		if to-from == 1 {
			return from, field.Name, true
		}
		if row, column, found = Heavy(rows, from, (from+to)/2); !found {
			row, column, found = Heavy(rows, (from+to)/2, to)
		}
		break
	}
	return row, column, found
}
