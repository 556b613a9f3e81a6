package cell

import (
	"bytes"
	"strings"
	"time"
)

// moment is a date as one reading has found it, with the time of day if one was written.
type moment struct {
	year, month, day int
	clock
	// shortYear says that the year has two digits, and ordered that day and month are both numbers before it.
	shortYear, ordered bool
}

type clock struct {
	timed                bool
	hour, minute, second int
	// fraction has the digits after the seconds, and zone all that follows them.
	fraction, zone []byte
}

// scanner reads from the start of a text. Once it has failed, its results mean nothing.
type scanner struct {
	text   []byte
	failed bool
}

func (s *scanner) take(set string) bool {
	for i := 0; i < len(set) && len(s.text) > 0; i++ {
		if s.text[0] == set[i] {
			s.text = s.text[1:]
			return true
		}
	}
	return false
}

func (s *scanner) need(set string) { s.failed = !s.take(set) || s.failed }

func (s *scanner) number(least, most int) (n int) {
	size := digits(s.text)
	if size < least || size > most {
		s.failed = true
		return 0
	}
	for _, c := range s.text[:size] {
		n = 10*n + int(c-'0')
	}
	s.text = s.text[size:]
	return n
}

// monthName reads an English month, whole or in three letters.
func (s *scanner) monthName() int {
	size := 0
	for size < len(s.text) && s.text[size]|0x20-'a' < 26 {
		size++
	}
	for month := time.January; month <= time.December && size >= 3; month++ {
		name := month.String()
		if (size == 3 || size == len(name) || size == 4 && month == time.September) && strings.EqualFold(name[:size], string(s.text[:size])) {
			s.text = s.text[size:]
			s.take(".")
			return int(month)
		}
	}
	s.failed = true
	return 0
}

func (s *scanner) lastYear(m *moment) {
	if m.shortYear = digits(s.text) == 2; m.shortYear {
		m.year = s.number(2, 2)
	} else {
		m.year = s.number(4, 4)
	}
}

// readMoment reads 2024-01-31, 2024/1/31, 31.01.2024, 31 Jan 2024 and January 31, 2024, each with or
// without a time. It takes the day to come first where the order is open, and does not check the calendar.
func readMoment(text []byte) (m moment, ok bool) {
	s := scanner{text: text}
	switch lead := digits(text); {
	case lead == len(text):
		return m, false
	case lead == 0:
		m.month = s.monthName()
		s.need(" -")
		m.day = s.number(1, 2)
		s.take(",")
		s.need(" -")
		s.lastYear(&m)
	case lead == 4:
		m.year = s.number(4, 4)
		s.need("-/.")
		m.month = s.number(1, 2)
		s.failed = s.failed || len(s.text) == 0 || s.text[0] != text[lead]
		s.take("-/.")
		m.day = s.number(1, 2)
	default:
		m.day = s.number(1, 2)
		s.need("-/. ")
		if s.take(" "); digits(s.text) == 0 {
			m.month = s.monthName()
			s.take(",")
			s.need("-/ ")
		} else {
			m.month, m.ordered = s.number(1, 2), true
			s.failed = s.failed || len(s.text) == 0 || s.text[0] != text[lead]
			s.need("-/.")
			s.take(" ")
		}
		s.lastYear(&m)
	}
	if len(s.text) > 0 && !s.failed {
		s.take(",")
		s.need(" T")
		m.clock = s.clock()
	}
	return m, !s.failed
}

// clock reads 13:45, 1:45:00.5 PM and the like, and the zone after it.
func (s *scanner) clock() (c clock) {
	c.timed, c.hour = true, s.number(1, 2)
	s.need(":")
	if c.minute = s.number(2, 2); s.take(":") {
		if c.second = s.number(2, 2); s.take(".,") {
			size := digits(s.text)
			c.fraction, s.text, s.failed = s.text[:size], s.text[size:], s.failed || size == 0
		}
	}
	if len(s.text) > 0 {
		s.text = bytes.TrimLeft(s.text, " \u202f")
		if half := s.text; len(half) >= 2 && half[1]|0x20 == 'm' && s.take("aApP") {
			s.text, s.failed = bytes.TrimLeft(half[2:], " "), s.failed || c.hour < 1 || c.hour > 12
			if c.hour %= 12; half[0]|0x20 == 'p' {
				c.hour += 12
			}
		}
	}
	if c.zone = s.text; len(s.text) > 0 && string(s.text) != "Z" && string(s.text) != "UTC" {
		s.need("+-")
		if digits(s.text) == 4 {
			offset := s.number(4, 4)
			s.failed = s.failed || offset/100 > 23 || offset%100 > 59
		} else if s.number(2, 2) > 23 || s.take(":") && s.number(2, 2) > 59 {
			s.failed = true
		}
		s.failed = s.failed || len(s.text) > 0
	}
	s.failed = s.failed || c.hour > 23 || c.minute > 59 || c.second > 59
	return c
}

// plainDate reports whether text is a date such as 2024-01-28, on a day that every month has.
func plainDate(text []byte) bool {
	if len(text) != 10 || text[4] != '-' || text[7] != '-' || text[0] == '0' || digits(text) != 4 || digits(text[5:]) != 2 || digits(text[8:]) != 2 {
		return false
	}
	return 10*(text[5]-'0')+text[6]-'1' < 12 && 10*(text[8]-'0')+text[9]-'1' < 28
}

func (m moment) swapped() moment {
	m.day, m.month = m.month, m.day
	return m
}

func (m moment) exists() bool {
	return m.year > 0 && m.month >= 1 && m.month <= 12 && m.day >= 1 &&
		(m.day <= 28 || time.Date(m.year, time.Month(m.month), m.day, 0, 0, 0, 0, time.UTC).Day() == m.day)
}

func (c clock) midnight() bool {
	return c.hour+c.minute+c.second+len(c.zone)+len(bytes.TrimLeft(c.fraction, "0")) == 0
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func (m moment) appendDate(dst []byte) []byte {
	dst = appendPair(appendPair(dst, m.year/100), m.year%100)
	return appendPair(append(appendPair(append(dst, '-'), m.month), '-'), m.day)
}

func (c clock) appendClock(dst []byte) []byte {
	dst = appendPair(append(appendPair(append(appendPair(dst, c.hour), ':'), c.minute), ':'), c.second)
	if len(c.fraction) > 0 {
		dst = append(append(dst, '.'), c.fraction...)
	}
	return append(dst, c.zone...)
}

// inUTC returns a local time as one in UTC, and how many instants have that local time: none or two
// around a change of the clocks.
func (m moment) inUTC(zone *time.Location) (_ moment, instants int) {
	wall := time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.second, 0, time.UTC)
	var found time.Time
	for _, shift := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(shift).In(zone).Zone()
		instant := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := instant.In(zone).Zone(); actual == offset && !instant.Equal(found) {
			found, instants = instant, instants+1
		}
	}
	m.year, m.month, m.day = found.Year(), int(found.Month()), found.Day()
	m.hour, m.minute, m.second = found.Clock()
	return m, instants
}
