package cql

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

var errInfinite = errors.New("it is infinite, which no date or timestamp of Cassandra can be")

func toTemporal(kind batch.Kind, name string, key bool) Encoder {
	switch {
	case name == "date" && kind == batch.Date:
		return date
	case name == "time" && kind == batch.Time:
		return timeOfDay
	case name == "duration" && kind == batch.Interval:
		return duration
	case name == "timestamp" && (kind == batch.Date || kind == batch.Timestamp || kind == batch.Timestamptz):
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) { return timestamp(dst, c, i, key) }
	}
	return nil
}

func date(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if c.Infinite(i) != 0 {
		return nil, errInfinite
	}
	return binary.BigEndian.AppendUint32(dst, uint32(c.Int32(i))+1<<31), nil
}

func timeOfDay(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if nanos := c.Int64(i); nanos < 0 || nanos >= int64(24*time.Hour) {
		return nil, errors.New("a time of Cassandra is before 24:00:00")
	}
	return binary.BigEndian.AppendUint64(dst, uint64(c.Int64(i))), nil
}

// timestamp rounds down to a millisecond.
func timestamp(dst []byte, c *batch.Column, i int, key bool) ([]byte, error) {
	if c.Infinite(i) != 0 {
		return nil, errInfinite
	}
	var millis, rest int64
	switch c.Field().Kind {
	case batch.Date:
		millis = int64(c.Int32(i)) * 86_400_000
	case batch.Timestamptz:
		if millis, rest = c.Int64(i)/1000, c.Int64(i)%1000; rest < 0 {
			millis--
		}
	default:
		seconds, nanos := c.Timestamp(i)
		if seconds <= math.MinInt64/1000 || seconds >= math.MaxInt64/1000 {
			return nil, errors.New("it is out of range for a timestamp")
		}
		millis, rest = seconds*1000+int64(nanos/1e6), int64(nanos%1e6)
	}
	if key && rest != 0 {
		return nil, errors.New("it has a fraction of a millisecond, without which it could equal another key; round it in the stream")
	}
	return binary.BigEndian.AppendUint64(dst, uint64(millis)), nil
}

func duration(dst []byte, c *batch.Column, i int) ([]byte, error) {
	v := c.Interval(i)
	if v.Micros > math.MaxInt64/1000 || v.Micros < math.MinInt64/1000 {
		return nil, errors.New("its hours are out of range for a duration")
	}
	months, days, nanos := int64(v.Months), int64(v.Days), v.Micros*1000
	if min(months, days, nanos) < 0 && max(months, days, nanos) > 0 {
		return nil, errors.New("its months, days and time have different signs, which a duration's cannot")
	}
	return appendVint(appendVint(appendVint(dst, months), days), nanos), nil
}

// appendVint appends a zigzag-coded number, whose first byte starts with a set bit for each that follows.
func appendVint(dst []byte, n int64) []byte {
	u := uint64(n<<1 ^ n>>63)
	size := (bits.Len64(u|1) + 6) / 7
	if size > 8 {
		return binary.BigEndian.AppendUint64(append(dst, 0xff), u)
	}
	dst = appendSigned(dst, int64(u), size)
	dst[len(dst)-size] |= ^byte(0xff >> (size - 1))
	return dst
}
