package parquetwrite

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// leaf is a column of plain values in the file.
type leaf struct {
	column, id int
	node       parquet.Node
	// convert gets a slot that is not NULL. It returns an error only if fallible is set.
	convert    func(s *scratch, c *batch.Column, i int) (value, error)
	fallible   bool
	dictionary bool

	// tags has that of a value for each repetition level, and slots are those of the rows in hand.
	tags   []uint64
	slots  []slot
	groups []bounds
	// fed is the weight of what a dictionary has got since its page began, and room that of the most at once.
	fed, room int
}

// scratch holds the bytes of converted values until their rows are written.
type scratch struct{ bytes []byte }

func (s *scratch) take(n int) []byte {
	start := len(s.bytes)
	s.bytes = slices.Grow(s.bytes, n)[:start+n]
	return s.bytes[start:]
}

var suited = map[batch.Kind]abi.ParquetType{
	batch.Boolean: abi.ParquetBoolean, batch.Int16: abi.ParquetInt16, batch.Int32: abi.ParquetInt32, batch.Int64: abi.ParquetInt64,
	batch.Serial: abi.ParquetInt64, batch.Float32: abi.ParquetFloat32, batch.Float64: abi.ParquetFloat64, batch.Decimal: abi.ParquetDecimal,
	batch.Varchar: abi.ParquetString, batch.Bytea: abi.ParquetBinary, batch.Variant: abi.ParquetBinary, batch.JSONB: abi.ParquetJSON,
	batch.Date: abi.ParquetDate, batch.Time: abi.ParquetTimeMicros, batch.Timestamp: abi.ParquetTimestampMicros,
	batch.Timestamptz: abi.ParquetTimestamptzMicros,
	// Parquet's interval has no sign and no microseconds, and few readers take a decimal of 77 digits.
	batch.Interval: abi.ParquetString, batch.Int256: abi.ParquetString,
}

var integerBits = map[abi.ParquetType]int{abi.ParquetInt16: 16, abi.ParquetInt32: 32, abi.ParquetInt64: 64}

func isInteger(kind batch.Kind) bool {
	return kind == batch.Int16 || kind == batch.Int32 || kind == batch.Int64 || kind == batch.Serial
}

// choose sets how values of a kind are stored.
func (l *leaf) choose(f abi.ParquetField, kind batch.Kind) error {
	isBytes := kind == batch.Bytea || kind == batch.Variant || kind == batch.Varchar
	switch t := f.Type; {
	case t == abi.ParquetBoolean && kind == batch.Boolean:
		l.node, l.convert = parquet.Leaf(parquet.BooleanType), fromBool
	case integerBits[t] > 0 && isInteger(kind):
		l.chooseInteger(integerBits[t], kind)
	case t == abi.ParquetFloat32 && kind == batch.Float32:
		l.node, l.convert = parquet.Leaf(parquet.FloatType), fromFloat32
	case t == abi.ParquetFloat64 && kind == batch.Float32:
		l.node, l.convert = parquet.Leaf(parquet.DoubleType), widenFloat32
	case t == abi.ParquetFloat64 && kind == batch.Float64:
		l.node, l.convert = parquet.Leaf(parquet.DoubleType), fromFloat64
	case t == abi.ParquetDecimal && (kind == batch.Decimal || kind == batch.Int256 || isInteger(kind)):
		return l.chooseDecimal(f, kind)
	case t == abi.ParquetString && (kind == batch.Varchar || kind == batch.JSONB):
		l.node, l.convert = parquet.String(), fromBytes
	case t == abi.ParquetString:
		l.node, l.convert = parquet.String(), asText
	case t == abi.ParquetJSON && kind == batch.JSONB:
		l.node, l.convert = parquet.JSON(), fromBytes
	case t == abi.ParquetBinary && isBytes:
		l.node, l.convert = parquet.Leaf(parquet.ByteArrayType), fromBytes
	case t == abi.ParquetFixed && isBytes:
		if f.Length < 1 || f.Length > maxFixed {
			return fmt.Errorf("the length of a fixed must be from 1 to %d", maxFixed)
		}
		l.node, l.convert, l.fallible = parquet.Leaf(parquet.FixedLenByteArrayType(f.Length)), fixed(f.Length), true
	case t == abi.ParquetUUID && kind == batch.Bytea:
		l.node, l.convert, l.fallible = parquet.UUID(), fixed(16), true
	case t == abi.ParquetUUID && kind == batch.Varchar:
		l.node, l.convert, l.fallible = parquet.UUID(), parseUUID, true
	case t == abi.ParquetDate && kind == batch.Date:
		l.node, l.convert, l.fallible = parquet.Date(), fromDate, true
	case clocks[t].kind == kind:
		l.chooseClock(clocks[t])
	default:
		return fmt.Errorf("a %s cannot be stored as %.40s", kind, t)
	}
	return nil
}

// maxFixed keeps a NULL, which takes no room in a batch, from taking much in a buffer.
const maxFixed = 4096

func fromBool(_ *scratch, c *batch.Column, i int) (value, error) {
	var bit int64
	if c.Bool(i) {
		bit = 1
	}
	return intValue(bit), nil
}

func integer(c *batch.Column, i int) int64 {
	switch c.Field().Kind {
	case batch.Int16:
		return int64(c.Int16(i))
	case batch.Int32:
		return int64(c.Int32(i))
	}
	return c.Int64(i)
}

func (l *leaf) chooseInteger(bits int, kind batch.Kind) {
	l.fallible = 8*kind.Width() > bits
	l.node = map[int]parquet.Node{16: parquet.Int(16), 32: parquet.Leaf(parquet.Int32Type), 64: parquet.Leaf(parquet.Int64Type)}[bits]
	l.convert = func(_ *scratch, c *batch.Column, i int) (value, error) {
		n := integer(c, i)
		if high := n >> (bits - 1); high != 0 && high != -1 {
			return value{}, fmt.Errorf("%d does not fit an integer of %d bits", n, bits)
		}
		return intValue(n), nil
	}
}

func fromFloat32(_ *scratch, c *batch.Column, i int) (value, error) {
	return floatValue(c.Float32(i)), nil
}

func widenFloat32(_ *scratch, c *batch.Column, i int) (value, error) {
	return doubleValue(float64(c.Float32(i))), nil
}

func fromFloat64(_ *scratch, c *batch.Column, i int) (value, error) {
	return doubleValue(c.Float64(i)), nil
}

func fromBytes(_ *scratch, c *batch.Column, i int) (value, error) {
	return bytesValue(c.Bytes(i)), nil
}

func asText(s *scratch, c *batch.Column, i int) (value, error) {
	start := len(s.bytes)
	s.bytes = encode.AppendText(s.bytes, c, i)
	return bytesValue(s.bytes[start:]), nil
}

func fixed(length int) func(*scratch, *batch.Column, int) (value, error) {
	return func(_ *scratch, c *batch.Column, i int) (value, error) {
		if n := len(c.Bytes(i)); n != length {
			return value{}, fmt.Errorf("it has %d bytes, and the column takes exactly %d", n, length)
		}
		return bytesValue(c.Bytes(i)), nil
	}
}

func parseUUID(s *scratch, c *batch.Column, i int) (value, error) {
	text, id := c.Bytes(i), s.take(16)
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		text = slices.Concat(text[:8], text[9:13], text[14:18], text[19:23], text[24:])
	}
	if len(text) == 32 {
		if _, err := hex.Decode(id, text); err == nil {
			return bytesValue(id), nil
		}
	}
	return value{}, errors.New("it is not a UUID")
}

// repeats reports whether the values in hand look like few distinct ones. With too few to tell, they do.
func (l *leaf) repeats() bool {
	if l.kind() != parquet.ByteArray {
		return false
	}
	distinct, count := map[string]bool{}, 0
	for _, v := range l.values()[:min(len(l.slots), 512)] {
		if !v.IsNull() {
			distinct[string(v.ByteArray()[:min(len(v.ByteArray()), 256)])] = true
			count++
		}
	}
	return len(distinct) <= max(16, count/2)
}
