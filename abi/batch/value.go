package batch

import (
	"bytes"
	"math/big"
	"slices"
	"time"
)

// Value returns a copy of slot i as a Go value. It allocates; hot paths use the typed getters.
//
//	NULL                          nil
//	Boolean                       bool
//	Int16, Int32, Int64, Serial   int16, int32, int64, int64
//	Float32, Float64              float32, float64
//	Int256                        *big.Int
//	Varchar, Decimal, JSONB       string
//	Bytea, Variant                []byte
//	Date, Timestamp, Timestamptz  time.Time in UTC
//	Time                          time.Duration after midnight
//	Interval                      Duration
//	Vector                        []float32
//	List, Struct                  []any of the elements or fields
//	Map                           []any of []any{key, value}
func (c *Column) Value(i int) any {
	if c.IsNull(i) {
		return nil
	}
	switch c.field.Kind {
	case Boolean:
		return c.Bool(i)
	case Int16:
		return c.Int16(i)
	case Int32:
		return c.Int32(i)
	case Int64, Serial:
		return c.Int64(i)
	case Float32:
		return c.Float32(i)
	case Float64:
		return c.Float64(i)
	case Int256:
		return bigFromInt256(c.Int256(i))
	case Varchar, Decimal, JSONB:
		return string(c.Bytes(i))
	case Bytea, Variant:
		return append([]byte{}, c.Bytes(i)...)
	case Date, Timestamp, Timestamptz:
		return c.Time(i)
	case Time:
		return time.Duration(c.Int64(i))
	case Interval:
		return c.Interval(i)
	case Struct:
		return fieldValues(c.children, i)
	case Vector:
		from, to := c.Elements(i)
		return fromBytes[float32](bytes.Clone(c.children[0].data[4*from : 4*to]))
	default:
		from, to := c.Elements(i)
		values := make([]any, to-from)
		for e := range values {
			values[e] = c.children[0].Value(from + e)
		}
		return values
	}
}

func fieldValues(columns []Column, i int) []any {
	values := make([]any, len(columns))
	for f := range columns {
		values[f] = columns[f].Value(i)
	}
	return values
}

func twoTo256() *big.Int { return new(big.Int).Lsh(big.NewInt(1), 256) }

func bigFromInt256(v [32]byte) *big.Int {
	slices.Reverse(v[:])
	n := new(big.Int).SetBytes(v[:])
	if v[0]&0x80 != 0 {
		n.Sub(n, twoTo256())
	}
	return n
}
