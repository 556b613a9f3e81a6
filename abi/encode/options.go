package encode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Options selects a format and how values are spelled in it. The zero value gives the JSON of
// RisingWave's file sinks. Each list of choices starts with the default.
type Options struct {
	// Format is "json", one object a line; "csv"; or "text", each value's plain text after its size.
	Format string `json:"format,omitempty"`
	// Sized puts a JSON or CSV record after its size, in place of ending it in a newline. A size is
	// four bytes, little-endian; that of a NULL in "text" is NullSize.
	Sized bool `json:"sized,omitempty"`
	// Columns holds the positions of the columns to write, in order. Empty means all.
	Columns []int `json:"columns,omitempty"`
	// OpField, if set, names a first field that holds the row's op, such as "UpdateInsert".
	OpField string `json:"op_field,omitempty"`
	// Date is "string" (2021-04-01); "number", in which 0001-01-01 is day 1; or "unix_day", in which
	// 1970-01-01 is day 0.
	Date string `json:"date,omitempty"`
	// Time is "string" (12:00:00.000000) or "milli", milliseconds after midnight.
	Time string `json:"time,omitempty"`
	// Timestamp is "string" (2021-04-01 12:00:00.000000) or "milli", Unix milliseconds.
	Timestamp string `json:"timestamp,omitempty"`
	// Timestamptz is "utc_string" (2021-04-01T12:00:00.000000Z), "utc_without_suffix" (as a
	// timestamp), "milli" or "micro".
	Timestamptz string `json:"timestamptz,omitempty"`
	// JSONB is "string", a JSON string that holds the text, or "dynamic", the value itself.
	JSONB string `json:"jsonb,omitempty"`
	// NonFinite is "string" (NaN, Infinity, -Infinity) or "null". It applies to floats only.
	NonFinite string `json:"non_finite,omitempty"`
	// Delimiter is the one character between CSV cells, by default a comma. JSON ignores it.
	Delimiter string `json:"delimiter,omitempty"`
	// Header makes AppendHeader write the column names of a CSV. JSON ignores it.
	Header bool `json:"header,omitempty"`
}

// NullSize stands for the size of a NULL in the format "text". No bytes follow it.
const NullSize = 0xffffffff

// format numbers the choices of Options.Format.
type format int

const (
	jsonFormat format = iota
	csvFormat
	textFormat
)

// zonedStyle numbers the choices of Options.Timestamptz.
type zonedStyle int

const (
	zonedString zonedStyle = iota
	zonedWithoutSuffix
	zonedMilli
	zonedMicro
)

// style is the parsed form of the options that affect a single value.
type style struct {
	dayNumber      bool
	dayOffset      int64 // the number of 1970-01-01
	timeMilli      bool
	timestampMilli bool
	nestJSONB      bool
	nonFiniteNull  bool
	zoned          zonedStyle
}

func (o *Options) parse() (s style, f format, err error) {
	choose := func(name, value string, choices ...string) int {
		i := slices.Index(choices, value)
		if i < 0 && value != "" && err == nil {
			err = fmt.Errorf("%s is %q and must be one of %s", name, value, strings.Join(choices, ", "))
		}
		return max(i, 0)
	}
	f = format(choose("format", o.Format, "json", "csv", "text"))
	s = style{
		dayNumber:      choose("date", o.Date, "string", "number", "unix_day") > 0,
		timeMilli:      choose("time", o.Time, "string", "milli") == 1,
		timestampMilli: choose("timestamp", o.Timestamp, "string", "milli") == 1,
		nestJSONB:      choose("jsonb", o.JSONB, "string", "dynamic") == 1,
		nonFiniteNull:  choose("non_finite", o.NonFinite, "string", "null") == 1,
		zoned: zonedStyle(choose("timestamptz", o.Timestamptz,
			"utc_string", "utc_without_suffix", "milli", "micro")),
	}
	if o.Date == "number" {
		s.dayOffset = dayOf1970
	}
	if o.Header && o.Sized && err == nil {
		err = errors.New("sized records have no header")
	}
	return s, f, err
}

func (o *Options) delimiter() (string, error) {
	r, size := utf8.DecodeRuneInString(o.Delimiter)
	switch {
	case o.Delimiter == "":
		return ",", nil
	case size != len(o.Delimiter) || r == utf8.RuneError:
		return "", fmt.Errorf("the delimiter %q is not one character", o.Delimiter)
	// With a backslash or a dot, two cells could form the line \. that ends a COPY.
	case strings.ContainsRune("\"\r\n\x00\\.", r):
		return "", fmt.Errorf("%q cannot be a delimiter", o.Delimiter)
	}
	return o.Delimiter, nil
}

// positions returns the columns to write.
func (o *Options) positions(schema *batch.Schema) ([]int, error) {
	positions := o.Columns
	if len(positions) == 0 {
		positions = make([]int, len(schema.Columns))
		for i := range positions {
			positions[i] = i
		}
	}
	taken := make([]bool, len(schema.Columns))
	for _, p := range positions {
		switch {
		case p < 0 || p >= len(taken):
			return nil, fmt.Errorf("column position %d is outside the %d columns", p, len(taken))
		case taken[p]:
			return nil, fmt.Errorf("column %q is selected twice", schema.Columns[p].Name)
		case schema.Columns[p].Name == o.OpField:
			return nil, fmt.Errorf("the op field %q has the name of a column; choose another", o.OpField)
		}
		taken[p] = true
	}
	return positions, nil
}
