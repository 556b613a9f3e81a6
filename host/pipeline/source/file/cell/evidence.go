package cell

import (
	"bytes"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Join returns the kind that holds the inferred values of two kinds. 0 stands for no values.
func Join(a, b batch.Kind) batch.Kind {
	switch {
	case a == b || b == 0:
		return a
	case a == 0:
		return b
	case numeric(a) && numeric(b):
		return batch.Decimal
	}
	return batch.Varchar
}

// reading is what values are under one style.
type reading struct {
	kind batch.Kind
	// grouped says that a value has thousands separators which only a fraction in the column can tell
	// from those of a list, a phone number or an address.
	grouped, fraction bool
}

// guess returns what a value that is not empty is, without loss, under the first style of its kind
// and under the second, and whether those are two values.
func (r *Rules) guess(text []byte) (both [2]reading, differ bool) {
	same := func(kind batch.Kind) [2]reading { return [2]reading{{kind: kind}, {kind: kind}} }
	switch fraction := plainFraction(text); {
	case fraction > 0 && fraction != 3:
		return [2]reading{{kind: batch.Decimal, fraction: true}, {kind: batch.Varchar}}, true
	case plainInteger(text):
		return same(batch.Int64), false
	case plainDate(text):
		return same(batch.Date), false
	case bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")):
		return same(batch.Boolean), false
	}
	both = same(batch.Varchar)
	if m, ok := readMoment(text); ok {
		kind := batch.Date
		if len(m.zone) > 0 {
			kind = batch.Timestamptz
		} else if m.timed {
			kind = batch.Timestamp
		}
		// Few targets keep more than microseconds.
		if r.century(&m) == nil && len(bytes.TrimRight(m.fraction, "0")) <= 6 {
			if m.exists() {
				both[0].kind = kind
			}
			if !m.ordered && m.exists() || m.ordered && m.swapped().exists() {
				both[1].kind = kind
			}
		}
		return both, m.ordered && m.day != m.month
	}
	var scratch [40]byte
	for i, point := range []byte(".,") {
		n, ok := readNumber(scratch[:], text, point)
		if !ok || n.lossy || point == ',' && n.fraction && r.Decimal == "" && r.Usual != Comma {
			continue
		}
		both[i] = reading{batch.Decimal, n.group != 0 && (r.Decimal == "" || n.group != '.' && n.group != ','), n.fraction}
		if !n.fraction && !n.exponent {
			if _, err := strconv.ParseInt(string(n.plain), 10, 64); err == nil {
				both[i].kind = batch.Int64
			}
		}
		differ = differ || n.fraction
	}
	return both, differ
}

// Evidence is what the values of one column in one file have shown.
type Evidence struct {
	rules *Rules
	// fixed is the style that rows were committed under.
	fixed  Style
	both   [2]reading
	differ bool
}

// NewEvidence starts with no values. The style is the one that earlier rows of the file had, if any.
func NewEvidence(rules *Rules, style Style) Evidence { return Evidence{rules: rules, fixed: style} }

// Add takes a value that is not NULL, and reports whether it is the one that makes text of a column
// that had another type.
func (e *Evidence) Add(text []byte) (spoils bool) {
	if e.text() {
		return false
	}
	typed := e.both[0].kind != 0
	both, differ := [2]reading{{kind: batch.Varchar}, {kind: batch.Varchar}}, false
	if text = trim(text); len(text) > 0 {
		both, differ = e.rules.guess(text)
	}
	for i, r := range both {
		all := &e.both[i]
		all.kind, all.grouped, all.fraction = Join(all.kind, r.kind), all.grouped || r.grouped, all.fraction || r.fraction
	}
	e.differ = e.differ || differ
	return typed && e.text()
}

func (e *Evidence) text() bool {
	return e.both[0].kind == batch.Varchar && e.both[1].kind == batch.Varchar
}

// Verdict returns the narrowest kind that holds every value, or 0 if there were none, and the style that
// they have shown. If they can be read in two ways, it also returns what property to set to what.
func (e *Evidence) Verdict() (kind batch.Kind, style Style, open string) {
	var fitting []int
	for i, r := range e.both {
		styles, given := e.rules.styles(r.kind)
		if given == "" && (e.fixed == styles[0] || e.fixed == styles[1]) {
			given = e.fixed
		}
		if r.kind != batch.Varchar && (given == "" || given == styles[i]) {
			fitting = append(fitting, i)
		}
	}
	if len(fitting) == 2 && e.differ {
		kind = Join(e.both[0].kind, e.both[1].kind)
		if !numeric(kind) {
			return kind, "", orderProperty
		} else if e.rules.Usual != Point {
			return kind, "", decimalProperty
		}
	}
	if len(fitting) == 0 {
		return batch.Varchar, "", ""
	}
	r := e.both[fitting[0]]
	if r.grouped && !r.fraction && e.fixed == "" {
		return batch.Varchar, "", decimalProperty
	}
	if styles, _ := e.rules.styles(r.kind); e.differ || len(fitting) == 1 {
		style = styles[fitting[0]]
	}
	return r.kind, style, ""
}

// LooksTyped reports whether text is a number or a date in any spelling.
func LooksTyped(text []byte) bool {
	text = trim(text)
	_, date := readMoment(text)
	_, point := readNumber(nil, text, '.')
	_, comma := readNumber(nil, text, ',')
	return date || point || comma
}
