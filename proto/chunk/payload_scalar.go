package chunk

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// jsonForms says how a JSON payload spells each kind that it can carry.
var jsonForms = [len(wireTypes)]string{
	batch.Boolean:     "true or false",
	batch.Int16:       "an integer of 16 bits",
	batch.Int32:       "an integer of 32 bits",
	batch.Int64:       "an integer of 64 bits",
	batch.Float32:     "a number in the range of a float32",
	batch.Float64:     "a number in the range of a float64",
	batch.Decimal:     "a decimal such as -1.50, NaN or Infinity",
	batch.Varchar:     "a string",
	batch.Bytea:       "a string of base64",
	batch.JSONB:       "a string that holds JSON",
	batch.Date:        "a day number",
	batch.Time:        "a number of milliseconds after midnight",
	batch.Timestamp:   `a timestamp such as "2021-04-01 12:00:00.000000"`,
	batch.Timestamptz: `a timestamp in UTC such as "2021-04-01 12:00:00.000000"`,
	batch.Interval:    `an interval such as "P1Y2M3DT4H5M6.5S"`,
	batch.List:        "an array",
	batch.Struct:      "an object",
}

// scalar returns the bytes that a batch holds for a token. They last until the next call.
func (d *Decoder) scalar(kind batch.Kind, token []byte) (value []byte, err error) {
	if jsonForms[kind] == "" {
		return nil, fmt.Errorf("a JSON payload cannot carry type %s; send a StreamChunk", kind)
	}
	ok := false
	if token[0] != '"' {
		d.value, ok = appendBare(d.value[:0], kind, string(token))
	} else {
		if d.unquoted, err = appendUnquoted(d.unquoted[:0], token); err != nil {
			return nil, err
		}
		switch kind {
		case batch.Varchar:
			return d.unquoted, nil
		case batch.JSONB:
			if _, err := checkJSON(d.unquoted); err != nil {
				return nil, err
			}
			d.value, ok = appendSpaced(d.value[:0], d.unquoted), true
		case batch.Bytea:
			d.value, err = base64.RawStdEncoding.AppendDecode(d.value[:0], bytes.TrimRight(d.unquoted, "="))
			ok = err == nil
		default:
			d.value, ok = appendQuoted(d.value[:0], kind, string(d.unquoted))
		}
	}
	if !ok {
		return nil, fmt.Errorf("expected %s and found %.60s", jsonForms[kind], token)
	}
	return d.value, nil
}

// appendBare converts a token that is not a string. A result longer than the kind's width is cut to
// it by the caller, which suits little-endian integers.
func appendBare(dst []byte, kind batch.Kind, token string) (value []byte, ok bool) {
	switch kind {
	case batch.Boolean:
		if token == "true" {
			return append(dst, 1), true
		}
		return append(dst, 0), token == "false"
	case batch.Int16, batch.Int32, batch.Int64:
		n, err := strconv.ParseInt(token, 10, 8*kind.Width())
		return le.AppendUint64(dst, uint64(n)), err == nil
	case batch.Float32:
		f, err := strconv.ParseFloat(token, 32)
		return le.AppendUint32(dst, math.Float32bits(float32(f))), err == nil
	case batch.Float64:
		f, err := strconv.ParseFloat(token, 64)
		return le.AppendUint64(dst, math.Float64bits(f)), err == nil
	case batch.Decimal:
		_, _, ok := splitDecimal(token)
		return append(dst, token...), ok
	case batch.Date:
		n, err := strconv.ParseInt(token, 10, 32)
		return le.AppendUint32(dst, uint32(n-dayOf1970)), err == nil && n-dayOf1970 >= math.MinInt32
	case batch.Time:
		n, err := strconv.ParseUint(token, 10, 32)
		return le.AppendUint64(dst, n*1e6), err == nil && n < 24*60*60*1000
	}
	return dst, false
}

// appendQuoted converts the text of a string.
func appendQuoted(dst []byte, kind batch.Kind, text string) (value []byte, ok bool) {
	special := slices.Contains(specialDecimals[1:], text)
	switch kind {
	case batch.Float32, batch.Float64:
		if special {
			return appendBare(dst, kind, text)
		}
	case batch.Decimal:
		_, _, ok := splitDecimal(text)
		return append(dst, text...), ok || special
	case batch.Timestamp:
		t, ok := parseTimestamp(text)
		return le.AppendUint32(le.AppendUint64(dst, uint64(t.Unix())), uint32(t.Nanosecond())), ok
	case batch.Timestamptz:
		t, ok := parseTimestamp(text)
		return le.AppendUint64(dst, uint64(t.UnixMicro())), ok && time.UnixMicro(t.UnixMicro()).Equal(t)
	case batch.Interval:
		v, ok := parseInterval(text)
		dst = le.AppendUint32(le.AppendUint32(dst, uint32(v.Months)), uint32(v.Days))
		return le.AppendUint64(dst, uint64(v.Micros)), ok
	}
	return dst, false
}

// parseTimestamp reads the year itself, since package time accepts neither a sign nor five digits.
func parseTimestamp(text string) (t time.Time, ok bool) {
	const layout, longest = "2006-01-02 15:04:05", len("-01-02 15:04:05.999999999")
	if text == "" {
		return t, false
	}
	end := 1 + strings.IndexByte(text[1:], '-')
	year, err := strconv.ParseInt(text[:end], 10, 32)
	if err != nil || len(text)-end > longest {
		return t, false
	}
	leap, err := time.Parse(layout, "2000"+text[end:])
	t = leap.AddDate(int(year)-2000, 0, 0)
	return t, err == nil && t.Day() == leap.Day()
}

func parseInterval(text string) (v batch.Duration, ok bool) {
	rest, ok := strings.CutPrefix(text, "P")
	part := func(unit string, limit int64) int64 {
		digits, after, found := strings.Cut(rest, unit)
		n, err := strconv.ParseInt(digits, 10, 64)
		rest, ok = after, ok && found && err == nil && -limit <= n && n <= limit
		return n
	}
	months := 12*part("Y", 1<<31) + part("M", 1<<31)
	days := part("DT", 1<<31)
	hours := 3600e6 * part("H", math.MaxInt64/3_600_000_000)
	minutes := 60e6 * part("M", 1<<20)
	seconds, found := strings.CutSuffix(rest, "S")
	whole, fraction, valid := splitDecimal(seconds)
	if !ok || !found || !valid || len(whole) > 9 || len(fraction) > 6 {
		return v, false
	}
	micros, _ := strconv.ParseInt(whole+fraction+"000000"[len(fraction):], 10, 64)
	if seconds[0] == '-' {
		micros = -micros
	}
	micros += minutes
	v = batch.Duration{Months: int32(months), Days: int32(days), Micros: hours + micros}
	overflow := (v.Micros < hours) != (micros < 0)
	return v, int64(v.Months) == months && int64(v.Days) == days && !overflow
}
