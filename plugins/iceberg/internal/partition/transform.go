// Package partition computes the partition of a row, as Iceberg's transforms define it.
package partition

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/murmur3"

	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

const (
	microsAnHour = 3_600_000_000
	microsADay   = 24 * microsAnHour
)

var le = binary.LittleEndian

// transform turns a value of a source column into one of a partition.
type transform struct {
	result table.Type
	// apply appends the result. It fails for a value whose result the type cannot hold.
	apply func(dst, value []byte) ([]byte, bool)
}

func newTransform(name string, source table.Type) (transform, error) {
	is := func(kinds ...table.Kind) bool { return slices.Contains(kinds, source.Kind) }
	verb, rest, _ := strings.Cut(name, "[")
	n, err := strconv.ParseInt(strings.TrimSuffix(rest, "]"), 10, 32)
	sized := err == nil && n > 0 && strings.HasSuffix(rest, "]")
	integer := table.Type{Kind: table.Int}
	switch {
	case source.Nested():
	case name == "void":
		return transform{result: source}, nil
	case name == "identity":
		return transform{source, func(dst, value []byte) ([]byte, bool) { return append(dst, value...), true }}, nil
	case verb == "bucket" && sized && !is(table.Boolean, table.Float, table.Double):
		return transform{integer, bucket(uint32(n), is(table.Int, table.Date))}, nil
	case verb == "truncate" && sized && is(table.Int, table.Long, table.Decimal, table.String, table.Binary):
		return transform{source, truncate(n, source)}, nil
	case name == "day" && is(table.Date, table.Timestamp, table.Timestamptz):
		return transform{table.Type{Kind: table.Date}, calendar(name)}, nil
	case (name == "year" || name == "month") && is(table.Date, table.Timestamp, table.Timestamptz), name == "hour" && is(table.Timestamp, table.Timestamptz):
		return transform{integer, calendar(name)}, nil
	}
	return transform{}, fmt.Errorf("there is no transform %s of the type %s", name, source)
}

func bucket(n uint32, narrow bool) func(dst, value []byte) ([]byte, bool) {
	var wide [8]byte
	return func(dst, value []byte) ([]byte, bool) {
		if narrow {
			value = le.AppendUint64(wide[:0], uint64(table.Integer(value)))
		}
		return le.AppendUint32(dst, murmur3.Sum32(value)&math.MaxInt32%n), true
	}
}

// truncate fails where Java's arithmetic wraps around, since readers would then pass over the row's file.
func truncate(width int64, source table.Type) func(dst, value []byte) ([]byte, bool) {
	switch source.Kind {
	case table.Int, table.Long:
		return func(dst, value []byte) ([]byte, bool) {
			v := table.Integer(value)
			low := v - (v%width+width)%width
			if len(value) == 4 {
				return le.AppendUint32(dst, uint32(low)), low >= math.MinInt32
			}
			return le.AppendUint64(dst, uint64(low)), low <= v
		}
	case table.Decimal:
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(source.Precision)), nil)
		return func(dst, value []byte) ([]byte, bool) {
			v := table.Unscaled(value)
			v.Sub(v, new(big.Int).Mod(v, big.NewInt(width)))
			return appendUnscaled(dst, v), v.CmpAbs(limit) < 0
		}
	case table.String:
		return func(dst, value []byte) ([]byte, bool) {
			end := 0
			for n := int64(0); n < width && end < len(value); n++ {
				_, size := utf8.DecodeRune(value[end:])
				end += size
			}
			return append(dst, value[:end]...), true
		}
	}
	return func(dst, value []byte) ([]byte, bool) {
		return append(dst, value[:min(width, int64(len(value)))]...), true
	}
}

func calendar(unit string) func(dst, value []byte) ([]byte, bool) {
	divisor, months := int64(microsADay), map[string]int64{"month": 1, "year": 12}[unit]
	if unit == "hour" {
		divisor = microsAnHour
	}
	return func(dst, value []byte) ([]byte, bool) {
		n := table.Integer(value)
		if len(value) == 8 {
			n = floorDivide(n, divisor)
		}
		if months > 0 {
			year, month, _ := time.Unix(n*86400, 0).UTC().Date()
			n = floorDivide(int64(year-1970)*12+int64(month-1), months)
		}
		return le.AppendUint32(dst, uint32(n)), n == int64(int32(n))
	}
}

func floorDivide(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// appendUnscaled takes a number of up to 40 digits.
func appendUnscaled(dst []byte, n *big.Int) []byte {
	var wide [18]byte
	if n.Sign() >= 0 {
		n.FillBytes(wide[:])
	} else {
		new(big.Int).Not(n).FillBytes(wide[:])
		for i := range wide {
			wide[i] = ^wide[i]
		}
	}
	return append(dst, table.Shortest(wide[:])...)
}
