package pgcdc

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// secondsTo2000 is where Postgres counts from.
const secondsTo2000 = 946_684_800

// wordParsers read the eight bytes of the types whose text costs both ends most.
var wordParsers = map[batch.Kind]func(*batch.ColumnBuilder, int64) error{
	batch.Float64: func(column *batch.ColumnBuilder, bits int64) error {
		column.AppendFloat64(math.Float64frombits(uint64(bits)))
		return nil
	},
	batch.Timestamp: func(column *batch.ColumnBuilder, micros int64) error {
		if isInfinite(micros) {
			column.AppendTimestamp(micros, 0)
			return nil
		}
		fraction := (micros%1e6 + 1e6) % 1e6
		column.AppendTimestamp((micros-fraction)/1e6+secondsTo2000, uint32(fraction*1000))
		return nil
	},
	batch.Timestamptz: func(column *batch.ColumnBuilder, micros int64) error {
		if isInfinite(micros) {
			column.AppendInt64(micros)
		} else if column.AppendInt64(micros + secondsTo2000*1e6); micros >= math.MaxInt64-secondsTo2000*1e6 {
			return errors.New("it is out of the range of type timestamptz")
		}
		return nil
	},
}

func isInfinite(micros int64) bool { return micros == math.MaxInt64 || micros == math.MinInt64 }

// preferBinary has the gatherer take those types in binary, and returns the formats to ask a query for.
// Keys stay text, since messages show them.
func (g *gatherer) preferBinary() (formats []int16) {
	formats = make([]int16, len(g.parsers))
	for i, col := range g.schema.Columns {
		parse := wordParsers[col.Kind]
		if parse == nil || slices.Contains(g.schema.Key, i) {
			continue
		}
		formats[i], g.parsers[i] = pgtype.BinaryFormatCode, func(column *batch.ColumnBuilder, value []byte) error {
			if len(value) != 8 {
				return errors.New("the server has not sent eight bytes")
			}
			return parse(column, int64(binary.BigEndian.Uint64(value)))
		}
	}
	return formats
}
