package cell

import (
	"bytes"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// spell returns a number or a date as textvalue reads it, under each of the column's styles, or nil
// where that style does not read it.
func (c *Column) spell(text []byte) (both [2][]byte, err error) {
	if numeric(c.kind) {
		for i, point := range []byte(".,") {
			if n, ok := readNumber(c.scratch[i], text, point); ok && c.kind <= batch.Int64 {
				both[i] = n.integer()
			} else if ok {
				both[i] = n.plain
			}
		}
		return both, nil
	}
	m, ok := readMoment(text)
	if !ok {
		return both, nil
	} else if err := c.rules.century(&m); err != nil {
		return both, err
	}
	if both[0], err = c.spellMoment(c.scratch[0], m); !m.ordered {
		both[1] = both[0]
		return both, err
	}
	var second error
	both[1], second = c.spellMoment(c.scratch[1], m.swapped())
	if c.style == MonthFirst || c.style == "" && err == nil {
		err = second
	}
	return both, err
}

func (c *Column) spellMoment(dst []byte, m moment) ([]byte, error) {
	if !m.exists() {
		return nil, nil
	}
	if c.kind == batch.Timestamptz && len(m.zone) == 0 && c.rules.Zone != nil {
		var instants int
		if m, instants = m.inUTC(c.rules.Zone); instants != 1 {
			return nil, fmt.Errorf("is skipped or repeated when the clocks change in %s; write it with its offset", c.rules.Zone)
		}
	}
	if dst = m.appendDate(dst[:0]); m.midnight() {
		return dst, nil
	}
	return m.appendClock(append(dst, ' ')), nil
}

// shown returns the style that alone reads a value.
func (c *Column) shown(both [2][]byte) Style {
	switch {
	case both[0] != nil && both[1] == nil:
		return c.styles[0]
	case both[0] == nil && both[1] != nil:
		return c.styles[1]
	}
	return ""
}

var styleWords = map[Style]string{
	Point: "a decimal point", Comma: "a decimal comma", DayFirst: "the day first", MonthFirst: "the month first",
}

// Plain returns a number or a date as textvalue reads it. What neither style reads is left to textvalue,
// which knows NaN, infinity and the years beyond four digits.
func (c *Column) Plain(text []byte) ([]byte, error) {
	if plainDate(text) && c.kind == batch.Date {
		return text, nil
	}
	both, err := c.spell(text)
	if ambiguity, ok := err.(*Ambiguity); ok { //nolint:errorlint // it is never wrapped, and this runs for every value
		ambiguity.text = string(text)
		return nil, ambiguity
	} else if err != nil {
		return nil, fmt.Errorf("%.60q %w", text, err)
	}
	property := orderProperty
	if numeric(c.kind) {
		property = decimalProperty
	}
	switch shown := c.shown(both); {
	case both[0] == nil && both[1] == nil:
		return text, nil
	case shown == "" && bytes.Equal(both[0], both[1]):
		return both[0], nil
	case shown == "" && !c.firm && c.usual && !bytes.Contains(text, []byte(",")):
		c.style, c.firm = Point, true
	case shown == "" && !c.firm:
		cause := fmt.Sprintf("is %s with %s and %s with %s, and the column's other values do not settle which",
			both[0], styleWords[c.styles[0]], both[1], styleWords[c.styles[1]])
		return nil, &Ambiguity{Open: true, text: string(text), cause: cause, property: property}
	case c.style == "":
		c.style, c.firm = shown, shown == Point && c.rules.Usual == Point
	case shown != "" && shown != c.style:
		return nil, fmt.Errorf("%.60q can only be read with %s, and the column is read with %s; mend the value, or set source property %s",
			text, styleWords[shown], styleWords[c.style], property)
	}
	if c.style == c.styles[0] {
		return both[0], nil
	}
	return both[1], nil
}

// Undecided reports whether an ambiguous value would need Settle first.
func (c *Column) Undecided() bool { return c.styles[0] != "" && !c.firm }

// Shows returns the style that alone reads a value, if there is one.
func (c *Column) Shows(text []byte) Style {
	both, err := c.spell(trim(text))
	if err != nil {
		return ""
	}
	return c.shown(both)
}

// Settle takes the style that all the values still to come show together.
func (c *Column) Settle(rest Style) {
	style := c.style.With(rest)
	c.usual = style == "" && numeric(c.kind) && c.rules.Usual == Point
	if style != "" && style != Mixed {
		c.style, c.firm = style, true
	}
}
