package convert

import (
	"errors"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
)

const (
	secondsPerDay = 86400
	// The first second of year 1 and the last of 9999.
	firstSecond, lastSecond = -62135596800, 253402300799
)

var errNotISO = errors.New("it is not written as in ISO 8601, such as 2024-02-29 23:59:59")

// instantLayouts take a fraction after the seconds without naming it.
var instantLayouts = []string{time.DateTime, time.DateOnly, time.DateTime + "Z07:00", time.DateTime + "Z07", time.DateTime + "Z07:00:00", "2006-01-02 15:04"}

func parseInstant(text string) (seconds, nanos int64, err error) {
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range instantLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Unix(), int64(t.Nanosecond()), nil
		}
	}
	return 0, 0, errNotISO
}

// instantOf reads a slot as seconds since 1970 and nanoseconds. An infinite one is far out of range.
func instantOf(kind batch.Kind, c *batch.Column, i int) (seconds, nanos int64, err error) {
	switch kind {
	case batch.Date:
		return int64(c.Int32(i)) * secondsPerDay, 0, nil
	case batch.Timestamp:
		seconds, fraction := c.Timestamp(i)
		return seconds, int64(fraction), nil
	case batch.Timestamptz:
		seconds, micros := c.Int64(i)/1e6, c.Int64(i)%1e6
		if micros < 0 {
			seconds, micros = seconds-1, micros+1e6
		}
		return seconds, micros * 1000, nil
	default:
		return parseInstant(c.Text(i))
	}
}

// tick is the nanoseconds in the last digit that a column keeps.
type tick int64

func tickOf(to *catalog.Column) tick {
	t := tick(1e9)
	for range to.Scale {
		t /= 10
	}
	return t
}

// fit rounds here, since MySQL would round and MariaDB would cut off.
func (t tick) fit(seconds, nanos int64, o Options) (int64, int64, error) {
	rest := nanos % int64(t)
	switch {
	case rest == 0:
		return seconds, nanos, nil
	case !o.Round:
		return 0, 0, errDigits
	case 2*rest >= int64(t):
		nanos += int64(t)
	}
	nanos -= rest
	return seconds + nanos/1e9, nanos % 1e9, nil
}

func toDateTime(kind batch.Kind, to *catalog.Column, o Options) Func {
	dateOnly, step := to.Type == "date", tickOf(to)
	if kind != batch.Date && kind != batch.Varchar && (dateOnly || kind != batch.Timestamp && kind != batch.Timestamptz) {
		return nil
	}
	// Rows that are near each other often share a day, whose spelling is the costly part.
	day, dayText := int64(-1), make([]byte, 0, len(time.DateOnly))
	return func(p *Params, c *batch.Column, i int) error {
		seconds, nanos, err := instantOf(kind, c, i)
		switch {
		case err != nil:
			return err
		case seconds < firstSecond || seconds > lastSecond:
			return errRange
		case dateOnly && (seconds%secondsPerDay != 0 || nanos != 0):
			return errors.New("it has a time of day")
		}
		if seconds, nanos, err = step.fit(seconds, nanos, o); err != nil {
			return err
		} else if seconds > lastSecond {
			return errRange
		}
		sinceFirst := seconds - firstSecond
		if sinceFirst/secondsPerDay != day {
			y, m, d := time.Unix(seconds, 0).UTC().Date()
			day = sinceFirst / secondsPerDay
			dayText = append(dayText[:0], tens(y/100), ones(y/100), tens(y%100), ones(y), '-', tens(int(m)), ones(int(m)), '-', tens(d), ones(d))
		}
		text := append(p.spelled, dayText...) //nolint:gocritic // keep takes the grown slice back
		if !dateOnly {
			text = appendClock(append(text, ' '), int(sinceFirst%secondsPerDay), int(nanos/1000))
		}
		p.Text(p.keep(text))
		return nil
	}
}

func toTime(kind batch.Kind, to *catalog.Column, o Options) Func {
	if kind != batch.Time && kind != batch.Varchar {
		return nil
	}
	step := tickOf(to)
	return func(p *Params, c *batch.Column, i int) (err error) {
		var seconds, nanos int64
		if kind == batch.Time {
			seconds, nanos = c.Int64(i)/1e9, c.Int64(i)%1e9
		} else if c.Text(i) == "24:00:00" {
			seconds = secondsPerDay
		} else if seconds, nanos, err = parseInstant("1970-01-01 " + c.Text(i)); err != nil {
			return err
		}
		if seconds, nanos, err = step.fit(seconds, nanos, o); err != nil {
			return err
		} else if seconds < 0 || nanos < 0 || seconds > secondsPerDay {
			return errRange
		}
		p.Text(p.keep(appendClock(p.spelled, int(seconds), int(nanos/1000))))
		return nil
	}
}

func tens(v int) byte { return byte('0' + v/10) }
func ones(v int) byte { return byte('0' + v%10) }

func appendClock(dst []byte, seconds, micros int) []byte {
	h, m, s := seconds/3600, seconds/60%60, seconds%60
	dst = append(dst, tens(h), ones(h), ':', tens(m), ones(m), ':', tens(s), ones(s))
	if micros == 0 {
		return dst
	}
	a, b, c := micros/10000, micros/100%100, micros%100
	return append(dst, '.', tens(a), ones(a), tens(b), ones(b), tens(c), ones(c))
}
