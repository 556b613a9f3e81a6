// Package cell reads values as people and spreadsheets spell them, and infers a column's type from them.
//
// Numbers and dates each have two styles. A value that both read, and read differently, is taken only
// once a property or the rest of its column in the same file has chosen one.
package cell

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// Style is one way to read numbers or dates, or empty. The values are stored in positions.
type Style string

// The styles.
const (
	Point      Style = "point"
	Comma      Style = "comma"
	DayFirst   Style = "dmy"
	MonthFirst Style = "mdy"
	// Mixed is what a column has whose values contradict each other.
	Mixed Style = "mixed"
)

const (
	decimalProperty = `"decimal.separator" to point or comma`
	orderProperty   = `"date.order" to dmy or mdy`
)

// With returns the style of a column that has shown both s and other.
func (s Style) With(other Style) Style {
	if s == "" || s == other {
		return other
	} else if other == "" {
		return s
	}
	return Mixed
}

// Rules hold for all the columns of a file.
type Rules struct {
	// Decimal and Order are the styles that properties have set.
	Decimal, Order Style
	// Usual is the decimal separator that goes with the file's delimiter.
	Usual Style
	// FirstYear starts the hundred years that two digits can name. Without it they name none.
	FirstYear int
	// Zone is that of a time without one in a timestamptz column; nil is UTC.
	Zone *time.Location
	// Base64 says that bytes are written so.
	Base64 bool
}

func numeric(kind batch.Kind) bool { return kind >= batch.Int16 && kind <= batch.Decimal }

// Dated reports whether a kind has a calendar date.
func Dated(kind batch.Kind) bool {
	return kind == batch.Date || kind == batch.Timestamp || kind == batch.Timestamptz
}

// styles returns the two styles of a kind, and the one that a property has set.
func (r *Rules) styles(kind batch.Kind) (both [2]Style, given Style) {
	if numeric(kind) {
		return [2]Style{Point, Comma}, r.Decimal
	} else if Dated(kind) {
		return [2]Style{DayFirst, MonthFirst}, r.Order
	}
	return both, ""
}

func (r *Rules) century(m *moment) error {
	switch {
	case !m.shortYear:
		return nil
	case r.FirstYear == 0:
		return &Ambiguity{cause: "has a year of two digits", property: `"date.first_year" to the earliest year that they can mean, such as 1950`}
	case m.ordered && r.Order == "":
		return &Ambiguity{cause: "has a year of two digits, so the order of its parts is open", property: orderProperty}
	}
	m.year = r.FirstYear + (m.year+100-r.FirstYear%100)%100
	return nil
}

// Ambiguity is the error for a value that has two readings.
type Ambiguity struct {
	// Open says that the rest of the column might settle it.
	Open                  bool
	text, cause, property string
}

func (a *Ambiguity) Error() string {
	return fmt.Sprintf("%.60q %s; set source property %s", a.text, a.cause, a.property)
}

// ErrLossy is in the chain of the error for a value that an inferred column would not give back as it is.
var ErrLossy = errors.New("does not fit the type that was inferred")

// Column reads the values of one column in one file.
type Column struct {
	rules          *Rules
	kind           batch.Kind
	parse, element textvalue.Parser
	inferred       bool
	styles         [2]Style
	// style is what values have shown so far. Once it is firm, it also decides ambiguous ones.
	style Style
	firm  bool
	// usual says that no value speaks against reading 1.234 as a program would have meant it.
	usual   bool
	scratch [2][]byte
}

// NewColumn takes a type that textvalue reads, and the style that is already decided, if any. A column
// that is inferred takes only values from which its type could have been.
func NewColumn(rules *Rules, t batch.Type, decided Style, inferred bool) *Column {
	c := &Column{rules: rules, kind: t.Kind, parse: textvalue.For(t), inferred: inferred, scratch: [2][]byte{make([]byte, 64), make([]byte, 64)}}
	if t.Kind == batch.List {
		c.element = textvalue.For(t.Fields[0].Type)
	}
	if c.styles, c.style = rules.styles(t.Kind); c.style == "" && (decided == c.styles[0] || decided == c.styles[1]) {
		c.style = decided
	}
	c.firm = c.style != ""
	return c
}

// Style returns what has been decided or shown so far.
func (c *Column) Style() Style { return c.style }

func trim(text []byte) []byte {
	if len(text) > 0 && text[0]-'!' < 94 && text[len(text)-1]-'!' < 94 {
		return text
	}
	return bytes.TrimSpace(text)
}

// Append adds a value. Text is taken as it is; for any other type, blanks around it do not count, and
// nothing but blanks is NULL. After an error the builder is to be truncated.
func (c *Column) Append(to *batch.ColumnBuilder, text []byte) (err error) {
	if c.kind == batch.Varchar {
		to.AppendBytes(text)
		return nil
	}
	if text = trim(text); len(text) == 0 {
		if c.kind == batch.Bytea && c.rules.Base64 {
			to.AppendBytes(nil)
		} else {
			to.AppendNull()
		}
		return nil
	}
	if c.isPlain(text) {
		return c.parse(to, text)
	}
	if c.inferred {
		if both, _ := c.rules.guess(text); !c.holds(both[0]) && !c.holds(both[1]) {
			return fmt.Errorf("%.60q %w, %s", text, ErrLossy, c.kind)
		}
	}
	plain := text
	switch {
	case c.styles[0] != "":
		plain, err = c.Plain(text)
	case c.kind == batch.Boolean:
		plain = boolean(text)
	case c.kind == batch.Time:
		s := scanner{text: text}
		if clock := s.clock(); !s.failed {
			plain = clock.appendClock(c.scratch[0][:0])
		}
	case c.kind == batch.Bytea && c.rules.Base64:
		value, err := base64.StdEncoding.AppendDecode(c.scratch[0][:0], text)
		to.AppendBytes(value)
		return err
	case c.kind == batch.List && text[0] == '[' && json.Valid(text):
		return c.appendJSONArray(to, text)
	}
	if err != nil {
		return err
	}
	return c.parse(to, plain)
}

// isPlain reports whether textvalue can take text as it is, which is several times faster.
func (c *Column) isPlain(text []byte) bool {
	switch c.kind {
	case batch.Boolean:
		return string(text) == "true" || string(text) == "false"
	case batch.Date:
		return plainDate(text)
	case batch.Decimal, batch.Float32, batch.Float64:
		if fraction := plainFraction(text); fraction > 0 {
			return c.style == Point && (c.firm || fraction != 3)
		}
	}
	return numeric(c.kind) && plainInteger(text)
}

func (c *Column) holds(r reading) bool {
	return (r.kind == c.kind || r.kind == batch.Int64 && numeric(c.kind)) && (!r.grouped || r.fraction || c.firm)
}

func boolean(text []byte) []byte {
	switch strings.ToLower(string(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return []byte("t")
	case "false", "f", "no", "n", "off", "0":
		return []byte("f")
	}
	return text
}

func (c *Column) appendJSONArray(to *batch.ColumnBuilder, text []byte) error {
	var items []json.RawMessage
	if err := json.Unmarshal(text, &items); err != nil {
		return err
	}
	to.AppendElements(len(items))
	for _, item := range items {
		var value string
		if string(item) == "null" {
			to.Child(0).AppendNull()
			continue
		}
		if json.Unmarshal(item, &value) != nil {
			value = string(item)
		} else if to.Child(0).Field().Kind == batch.Bytea && c.rules.Base64 {
			raw, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				return err
			}
			value = fmt.Sprintf(`\x%x`, raw)
		}
		if err := c.element(to.Child(0), []byte(value)); err != nil {
			return err
		}
	}
	return nil
}
