package parquetwrite

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// clock is a type that counts time in one unit.
type clock struct {
	kind batch.Kind
	unit parquet.TimeUnit
}

var clocks = map[abi.ParquetType]clock{
	abi.ParquetTimeMillis: {batch.Time, parquet.Millisecond}, abi.ParquetTimeMicros: {batch.Time, parquet.Microsecond},
	abi.ParquetTimeNanos: {batch.Time, parquet.Nanosecond}, abi.ParquetTimestampMillis: {batch.Timestamp, parquet.Millisecond},
	abi.ParquetTimestampMicros: {batch.Timestamp, parquet.Microsecond}, abi.ParquetTimestampNanos: {batch.Timestamp, parquet.Nanosecond},
	abi.ParquetTimestamptzMillis: {batch.Timestamptz, parquet.Millisecond}, abi.ParquetTimestamptzMicros: {batch.Timestamptz, parquet.Microsecond},
	abi.ParquetTimestamptzNanos: {batch.Timestamptz, parquet.Nanosecond},
}

var errInfinite = errors.New("it is infinite, which Parquet cannot hold")

func fromDate(_ *scratch, c *batch.Column, i int) (value, error) {
	if c.Infinite(i) != 0 {
		return value{}, errInfinite
	}
	return intValue(int64(c.Int32(i))), nil
}

func (l *leaf) chooseClock(k clock) {
	unit := k.unit.Duration()
	finer := fmt.Errorf("it is finer than the column's unit of %s; round it at the source", unit)
	outside := fmt.Errorf("it is outside what 64 bits hold in units of %s", unit)
	l.fallible = true
	switch {
	case k.kind == batch.Time:
		l.node = parquet.TimeAdjusted(k.unit, false)
		l.convert = func(_ *scratch, c *batch.Column, i int) (value, error) {
			switch t := time.Duration(c.Int64(i)); {
			case t < 0 || t >= 24*time.Hour:
				return value{}, errors.New("a time of day in Parquet is before 24:00")
			case t%unit != 0:
				return value{}, finer
			default:
				return intValue(int64(t / unit)), nil
			}
		}
	case k.kind == batch.Timestamptz && unit == time.Microsecond:
		l.node = parquet.TimestampAdjusted(k.unit, true)
		l.convert = func(_ *scratch, c *batch.Column, i int) (value, error) {
			if c.Infinite(i) != 0 {
				return value{}, errInfinite
			}
			return intValue(c.Int64(i)), nil
		}
	default:
		l.node = parquet.TimestampAdjusted(k.unit, k.kind == batch.Timestamptz)
		perSecond := int64(time.Second / unit)
		mostSeconds := math.MaxInt64/perSecond - 1
		l.convert = func(_ *scratch, c *batch.Column, i int) (value, error) {
			seconds, nanos := instant(c, i)
			switch {
			case c.Infinite(i) != 0:
				return value{}, errInfinite
			case seconds > mostSeconds || seconds < -mostSeconds || nanos >= 1e9:
				return value{}, outside
			case nanos%uint32(unit) != 0:
				return value{}, finer
			}
			return intValue(seconds*perSecond + int64(nanos/uint32(unit))), nil
		}
	}
}

func instant(c *batch.Column, i int) (seconds int64, nanos uint32) {
	if c.Field().Kind == batch.Timestamp {
		return c.Timestamp(i)
	}
	t := c.Time(i)
	return t.Unix(), uint32(t.Nanosecond())
}
