package convert

import (
	"fmt"
	"math"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

// Postgres counts days from 2000-01-01. It holds dates from 4714 BC to the year 5874897, and
// timestamps to the year 294276.
const (
	daysTo2000    = 10957
	firstDay      = -2451545
	endOfDates    = 2145031949
	endOfInstants = 106751983
	secondsPerDay = 86400
	secondsTo2000 = daysTo2000 * secondsPerDay
	firstMicros   = (firstDay*secondsPerDay + secondsTo2000) * 1e6
)

func timeCodec(kind batch.Kind, to *catalog.Type) *Codec {
	var codec *Codec
	switch name := to.Builtin(); {
	case name == "date" && kind == batch.Date:
		codec = dateCodec()
	case (name == "timestamp" || name == "timestamptz") && (kind == batch.Date || kind == batch.Timestamp || kind == batch.Timestamptz):
		codec = instantCodec(kind, name)
	case name == "time" && kind == batch.Time:
		codec = &Codec{Wire: WireOf(name), Total: true, text: clockText, Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return be.AppendUint64(dst, uint64(c.Int64(i)/1000)), nil
		}}
	case (name == "timetz" || name == "interval") && kind == batch.Time:
		return parsed(clockText)
	case name == "interval" && kind == batch.Interval:
		return intervalCodec()
	default:
		return nil
	}
	codec.Direct, codec.Exact = true, to.Modifier < 0 || to.Modifier == 6
	return codec
}

func outOfRange(c *batch.Column, i int, name string) error {
	return fmt.Errorf("%s is outside the range of type %s", encode.AppendText(nil, c, i), name)
}

// appendCalendar writes a time as Postgres reads it, which is without a year 0.
func appendCalendar(dst []byte, t time.Time, afterYear string) []byte {
	if t.Year() > 0 {
		return t.AppendFormat(fmt.Appendf(dst, "%04d", t.Year()), afterYear)
	}
	return append(t.AppendFormat(fmt.Appendf(dst, "%04d", 1-t.Year()), afterYear), " BC"...)
}

func dateCodec() *Codec {
	binary := func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		day := int64(c.Int32(i)) - daysTo2000
		if day < firstDay || day >= endOfDates {
			if c.Infinite(i) != 0 {
				return be.AppendUint32(dst, uint32(c.Int32(i))), nil
			}
			return dst, outOfRange(c, i, "date")
		}
		return be.AppendUint32(dst, uint32(day)), nil
	}
	return &Codec{Wire: WireOf("date"), Append: binary, text: calendarText(binary, "-01-02")}
}

func instantCodec(kind batch.Kind, name string) *Codec {
	binary := func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		var seconds int64
		var nanos uint32
		if sign := c.Infinite(i); sign != 0 {
			return be.AppendUint64(dst, uint64(math.MaxInt64^int64(sign)>>1)), nil
		}
		switch kind {
		case batch.Timestamptz:
			if micros := c.Int64(i); micros >= firstMicros {
				return be.AppendUint64(dst, uint64(micros-secondsTo2000*1e6)), nil
			}
			return dst, outOfRange(c, i, name)
		case batch.Date:
			seconds = int64(c.Int32(i)) * secondsPerDay
		default:
			seconds, nanos = c.Timestamp(i)
		}
		if seconds < firstDay*secondsPerDay+secondsTo2000 || seconds >= endOfInstants*secondsPerDay+secondsTo2000 {
			return dst, outOfRange(c, i, name)
		}
		return be.AppendUint64(dst, uint64((seconds-secondsTo2000)*1e6+int64(nanos/1000))), nil
	}
	codec := &Codec{Wire: WireOf(name), Append: binary, text: calendarText(binary, "-01-02 15:04:05.000000+00")}
	if kind == batch.Timestamptz {
		codec.shape = instant
	}
	return codec
}

// calendarText refuses what binary does.
func calendarText(binary Encoder, afterYear string) Encoder {
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		if _, err := binary(dst, c, i); err != nil {
			return dst, err
		} else if c.Infinite(i) != 0 {
			return encode.AppendText(dst, c, i), nil
		}
		return appendCalendar(dst, c.Time(i), afterYear), nil
	}
}

func clockText(dst []byte, c *batch.Column, i int) ([]byte, error) {
	micros := c.Int64(i) / 1000
	return fmt.Appendf(dst, "%02d:%02d:%02d.%06d", micros/3600e6, micros/60e6%60, micros/1e6%60, micros%1e6), nil
}

func intervalCodec() *Codec {
	return &Codec{
		Wire: WireOf("interval"), Direct: true, Total: true,
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			v := c.Interval(i)
			return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(v.Micros)), uint32(v.Days)), uint32(v.Months)), nil
		},
		text: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			v := c.Interval(i)
			return fmt.Appendf(dst, "%+d months %+d days %+d hours %+d seconds %+d microseconds",
				v.Months, v.Days, v.Micros/3600e6, v.Micros%3600e6/1e6, v.Micros%1e6), nil
		},
	}
}
