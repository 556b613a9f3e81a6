package textvalue

import (
	"bytes"
	"math"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// span is an interval that is being added up.
type span struct {
	cursor
	months, days, micros int64
}

// parseInterval reads "1 year 2 mons -3 days +04:05:06.7" and "P1Y2M-3DT4H5M6.7S".
func parseInterval(column *batch.ColumnBuilder, text []byte) error {
	s := span{cursor: cursor{text: text}}
	if s.take('P') {
		s.iso()
	} else {
		s.postgres()
	}
	s.require(s.months == int64(int32(s.months)) && s.days == int64(int32(s.days)), errRange)
	column.AppendInterval(batch.Duration{Months: int32(s.months), Days: int32(s.days), Micros: s.micros})
	return s.end()
}

func (s *span) add(to *int64, n, unit int64) {
	sum := *to + n*unit
	s.require(n <= math.MaxInt64/unit && n >= math.MinInt64/unit && (sum >= *to) == (n >= 0), errRange)
	*to = sum
}

func (s *span) fraction(sign int64) {
	nanos := s.nanos()
	s.require(nanos%1000 == 0, errPrecision)
	s.add(&s.micros, sign*nanos/1000, 1)
}

func (s *span) postgres() {
	for more := true; more && s.err == nil; more = s.take(' ') {
		sign, n := s.sign(), s.digits(1, 18)
		if s.take(':') {
			s.add(&s.micros, sign*n, 3600e6)
			minutes := s.digits(2, 2)
			s.expect(':')
			seconds := s.digits(2, 2)
			s.require(minutes < 60 && seconds < 60, errRange)
			s.add(&s.micros, sign*(60*minutes+seconds), 1e6)
			s.fraction(sign)
			return
		}
		s.expect(' ')
		word, _, _ := bytes.Cut(s.text, []byte(" "))
		switch s.text = s.text[len(word):]; string(bytes.TrimSuffix(word, []byte("s"))) {
		case "year":
			s.add(&s.months, sign*n, 12)
		case "mon", "month":
			s.add(&s.months, sign*n, 1)
		case "day":
			s.add(&s.days, sign*n, 1)
		default:
			s.require(false, errSyntax)
		}
	}
}

func (s *span) iso() {
	for clock := false; s.err == nil; {
		clock = clock || s.take('T')
		sign, n := s.sign(), s.digits(1, 18)
		switch {
		case !clock && s.take('Y'):
			s.add(&s.months, sign*n, 12)
		case !clock && s.take('M'):
			s.add(&s.months, sign*n, 1)
		case !clock && s.take('W'):
			s.add(&s.days, sign*n, 7)
		case !clock:
			s.expect('D')
			s.add(&s.days, sign*n, 1)
		case s.take('H'):
			s.add(&s.micros, sign*n, 3600e6)
		case s.take('M'):
			s.add(&s.micros, sign*n, 60e6)
		default:
			s.add(&s.micros, sign*n, 1e6)
			s.fraction(sign)
			s.expect('S')
		}
		if len(s.text) == 0 {
			return
		}
	}
}
