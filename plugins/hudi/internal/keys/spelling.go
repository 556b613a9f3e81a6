package keys

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

// spelling appends a value that is not NULL as Java spells what the table stores for it. For a value that
// the table cannot store, the text means nothing.
type spelling func(dst []byte, c *batch.Column, i int) []byte

// partitionSpelling returns nil for a kind whose folders Hudi's engines do not name alike.
func partitionSpelling(kind batch.Kind, stored *schema.Field) spelling {
	integer := numbers.Integer(kind)
	switch {
	case stored.Kind == batch.Decimal:
		return nil
	case integer != nil:
		return func(dst []byte, c *batch.Column, i int) []byte { return strconv.AppendInt(dst, integer(c, i), 10) }
	case kind == batch.Varchar && stored.Kind == kind:
		return appendText
	case kind == batch.Boolean && stored.Kind == kind:
		return func(dst []byte, c *batch.Column, i int) []byte { return strconv.AppendBool(dst, c.Bool(i)) }
	case kind == batch.Date && stored.Kind == kind:
		return appendDate
	}
	return nil
}

// keySpelling returns nil for a kind that has no one text in Java, such as floats and bytes.
func keySpelling(kind batch.Kind, stored *schema.Field) spelling {
	perUnit := int64(1)
	if stored.Stored == abi.ParquetTimeMillis || stored.Stored == abi.ParquetTimestampMillis || stored.Stored == abi.ParquetTimestamptzMillis {
		perUnit = 1000
	}
	count := func(micros func(*batch.Column, int) int64) spelling {
		return func(dst []byte, c *batch.Column, i int) []byte {
			return strconv.AppendInt(dst, micros(c, i)/perUnit, 10)
		}
	}
	switch text := stored.Kind == batch.Varchar; {
	case stored.Kind == batch.Decimal:
		return func(dst []byte, c *batch.Column, i int) []byte {
			if kind == batch.Decimal {
				return appendBigDecimal(dst, c.Bytes(i), stored.Scale)
			}
			return appendBigDecimal(dst, fmt.Append(nil, c.Value(i)), stored.Scale)
		}
	case text && kind == batch.JSONB:
		return appendText
	case text && kind == batch.Int256:
		return func(dst []byte, c *batch.Column, i int) []byte { return fmt.Append(dst, c.Value(i)) }
	case !text && kind == batch.Time:
		return count(func(c *batch.Column, i int) int64 { return c.Int64(i) / 1000 })
	case !text && (kind == batch.Timestamp || kind == batch.Timestamptz):
		return count(func(c *batch.Column, i int) int64 { return c.Time(i).UnixMicro() })
	}
	return partitionSpelling(kind, stored)
}

func appendText(dst []byte, c *batch.Column, i int) []byte { return append(dst, c.Bytes(i)...) }

// appendDate is LocalDate.toString.
func appendDate(dst []byte, c *batch.Column, i int) []byte {
	day := c.Time(i)
	if day.Year() > 9999 {
		dst = append(dst, '+')
	}
	return day.AppendFormat(dst, "2006-01-02")
}

// appendBigDecimal is BigDecimal.toString at a scale, which has an exponent for numbers below 1E-6.
func appendBigDecimal(dst, text []byte, scale int) []byte {
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	fraction = fraction[:min(len(fraction), scale)]
	digits := append(append(make([]byte, 0, 80), whole...), fraction...)
	for range scale - len(fraction) {
		digits = append(digits, '0')
	}
	plain := digits
	if digits = bytes.TrimLeft(digits, "0"); len(digits) == 0 {
		digits, negative = []byte{'0'}, false
	}
	if negative {
		dst = append(dst, '-')
	}
	exponent, point := len(digits)-1-scale, len(whole)
	if exponent < -6 {
		plain, point = digits, 1
	}
	if dst = append(dst, plain[:point]...); len(plain) > point {
		dst = append(append(dst, '.'), plain[point:]...)
	}
	if exponent < -6 {
		dst = strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
	}
	return dst
}
