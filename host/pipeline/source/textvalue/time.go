package textvalue

import (
	"bytes"
	"errors"
	"math"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const secondsPerDay = 86400

var errNoDay = errors.New("there is no such day")

// cursor reads from the start of text. Its first failure sticks.
type cursor struct {
	text []byte
	err  error
}

func (c *cursor) require(ok bool, err error) {
	if !ok && c.err == nil {
		c.err = err
	}
}

func (c *cursor) take(b byte) bool {
	ok := len(c.text) > 0 && c.text[0] == b
	if ok {
		c.text = c.text[1:]
	}
	return ok
}

func (c *cursor) expect(b byte) { c.require(c.take(b), errSyntax) }

func (c *cursor) end() error {
	c.require(len(c.text) == 0, errSyntax)
	return c.err
}

func (c *cursor) digits(least, most int) (n int64) {
	i := 0
	for ; i < most && i < len(c.text) && c.text[i]-'0' <= 9; i++ {
		n = 10*n + int64(c.text[i]-'0')
	}
	c.text = c.text[i:]
	c.require(i >= least, errSyntax)
	return n
}

func (c *cursor) sign() int64 {
	if c.take('-') {
		return -1
	}
	c.take('+')
	return 1
}

// nanos reads the fraction of a second, if there is one.
func (c *cursor) nanos() int64 {
	if !c.take('.') {
		return 0
	}
	before := len(c.text)
	n := c.digits(1, 9)
	for range 9 - (before - len(c.text)) {
		n *= 10
	}
	for c.take('0') {
		continue
	}
	c.require(leadingDigits(c.text) == 0, errPrecision)
	return n
}

// date returns days since 1970. A final " BC" belongs to it, whatever lies between.
func (c *cursor) date() int64 {
	var bc bool
	c.text, bc = bytes.CutSuffix(c.text, []byte(" BC"))
	year := c.sign() * c.digits(4, 7)
	c.expect('-')
	month := c.digits(2, 2)
	c.expect('-')
	day := c.digits(2, 2)
	if bc {
		c.require(year > 0, errNoDay)
		year = 1 - year
	}
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	c.require(month >= 1 && month <= 12 && day >= 1 && (day <= 28 || t.Day() == int(day)), errNoDay)
	return t.Unix() / secondsPerDay
}

// clock takes 24:00:00 too, as Postgres does.
func (c *cursor) clock() (seconds, nanos int64) {
	hour := c.digits(2, 2)
	c.expect(':')
	minute, second := c.digits(2, 2), int64(0)
	if c.take(':') {
		second, nanos = c.digits(2, 2), c.nanos()
	}
	seconds = hour*3600 + minute*60 + second
	c.require(minute < 60 && second < 60 && (hour < 24 || seconds == secondsPerDay && nanos == 0), errRange)
	return seconds, nanos
}

func (c *cursor) dateTime() (seconds, nanos int64) {
	days := c.date()
	if c.take(' ') || c.take('T') {
		seconds, nanos = c.clock()
	} else {
		c.require(len(c.text) == 0, errSyntax) // or 2024-01-01-05 would have a zone
	}
	return days*secondsPerDay + seconds, nanos
}

// zone returns the seconds east of UTC.
func (c *cursor) zone() int64 {
	if c.take(' '); len(c.text) == 0 || c.take('Z') {
		return 0
	} else if string(c.text) == "UTC" {
		c.text = nil
		return 0
	}
	c.require(c.text[0] == '+' || c.text[0] == '-', errSyntax)
	sign, seconds := c.sign(), c.digits(2, 2)*3600
	for _, unit := range []int64{60, 1} {
		if len(c.text) > 0 {
			c.take(':')
			n := c.digits(2, 2)
			c.require(n < 60, errRange)
			seconds += n * unit
		}
	}
	c.require(seconds < secondsPerDay, errRange)
	return sign * seconds
}

// infinity returns what stands for an infinite value in 64 bits, or 0.
func infinity(text []byte) int64 {
	switch string(text) {
	case "infinity":
		return math.MaxInt64
	case "-infinity":
		return math.MinInt64
	}
	return 0
}

func parseDate(column *batch.ColumnBuilder, text []byte) error {
	if n := infinity(text); n != 0 {
		column.AppendInt32(int32(n >> 32))
		return nil
	}
	c := cursor{text: text}
	days := c.date()
	c.require(days > math.MinInt32 && days < math.MaxInt32, errRange)
	column.AppendInt32(int32(days))
	return c.end()
}

func parseTime(column *batch.ColumnBuilder, text []byte) error {
	c := cursor{text: text}
	seconds, nanos := c.clock()
	column.AppendInt64(seconds*1e9 + nanos)
	return c.end()
}

func parseTimestamp(column *batch.ColumnBuilder, text []byte) error {
	if n := infinity(text); n != 0 {
		column.AppendTimestamp(n, 0)
		return nil
	}
	c := cursor{text: text}
	seconds, nanos := c.dateTime()
	column.AppendTimestamp(seconds, uint32(nanos))
	return c.end()
}

// parseTimestamptz takes a time without a zone as UTC.
func parseTimestamptz(column *batch.ColumnBuilder, text []byte) error {
	if n := infinity(text); n != 0 {
		column.AppendInt64(n)
		return nil
	}
	c := cursor{text: text}
	seconds, nanos := c.dateTime()
	seconds -= c.zone()
	c.require(nanos%1000 == 0, errPrecision)
	c.require(seconds > math.MinInt64/1_000_000 && seconds < math.MaxInt64/1_000_000, errRange)
	column.AppendInt64(seconds*1e6 + nanos/1000)
	return c.end()
}
