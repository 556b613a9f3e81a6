package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// shape is a schema of Kafka Connect, or a part of one. A nil shape says nothing about its values.
type shape struct {
	Type string `json:"type"`
	// Name is that of a logical type, and Field the name that the shape has in a struct.
	Name       string  `json:"name"`
	Field      string  `json:"field"`
	Fields     []shape `json:"fields"`
	Items      *shape  `json:"items"`
	Parameters struct {
		Scale string `json:"scale"`
	} `json:"parameters"`
}

func (s *shape) field(name string) *shape { return s.fieldAt(0, []byte(name)) }

// fieldAt looks first where a payload's order suggests.
func (s *shape) fieldAt(position int, name []byte) *shape {
	for i := 0; s != nil && i < len(s.Fields); i++ {
		if field := &s.Fields[(position+i)%len(s.Fields)]; field.Field == string(name) {
			return field
		}
	}
	return nil
}

// logical is a type whose JSON does not say what it means. Convert, if set, makes JSON that does.
type logical struct {
	kind    batch.Kind
	convert func(s *shape, value []byte) ([]byte, error)
}

var logicals = map[string]logical{
	"io.debezium.time.Date":                   {batch.Date, date},
	"io.debezium.time.Time":                   {batch.Time, clock(time.Millisecond)},
	"io.debezium.time.MicroTime":              {batch.Time, clock(time.Microsecond)},
	"io.debezium.time.NanoTime":               {batch.Time, clock(time.Nanosecond)},
	"io.debezium.time.Timestamp":              {batch.Timestamp, instant(time.Millisecond)},
	"io.debezium.time.MicroTimestamp":         {batch.Timestamp, instant(time.Microsecond)},
	"io.debezium.time.NanoTimestamp":          {batch.Timestamp, instant(time.Nanosecond)},
	"io.debezium.time.IsoDate":                {batch.Date, withoutZone},
	"io.debezium.time.IsoTime":                {batch.Time, withoutZone},
	"io.debezium.time.IsoTimestamp":           {batch.Timestamp, withoutZone},
	"io.debezium.time.ZonedTimestamp":         {batch.Timestamptz, nil},
	"io.debezium.time.MicroDuration":          {batch.Interval, clock(time.Microsecond)},
	"io.debezium.time.Interval":               {batch.Interval, nil},
	"io.debezium.data.Json":                   {batch.JSONB, document},
	"io.debezium.data.VariableScaleDecimal":   {batch.Decimal, variableDecimal},
	"org.apache.kafka.connect.data.Decimal":   {batch.Decimal, fixedDecimal},
	"org.apache.kafka.connect.data.Date":      {batch.Date, date},
	"org.apache.kafka.connect.data.Time":      {batch.Time, clock(time.Millisecond)},
	"org.apache.kafka.connect.data.Timestamp": {batch.Timestamp, instant(time.Millisecond)},
}

var primitives = map[string]batch.Kind{
	"boolean": batch.Boolean, "int8": batch.Int16, "int16": batch.Int16, "int32": batch.Int32, "int64": batch.Int64,
	"float": batch.Float32, "double": batch.Float64, "string": batch.Varchar, "bytes": batch.Bytea,
}

func (s *shape) columnType() batch.Type {
	if l, ok := logicals[s.Name]; ok {
		return batch.Type{Kind: l.kind}
	} else if kind, ok := primitives[s.Type]; ok {
		return batch.Type{Kind: kind}
	} else if s.Items != nil && s.Items.Items == nil {
		return batch.ListOf(s.Items.columnType())
	}
	return batch.Type{Kind: batch.JSONB}
}

func (s *shape) convert(value []byte) ([]byte, error) {
	switch {
	case s == nil || isNull(value):
		return value, nil
	case s.Items != nil && logicals[s.Items.Name].convert != nil:
		return s.convertElements(value)
	case logicals[s.Name].convert == nil:
		return value, nil
	}
	converted, err := logicals[s.Name].convert(s, value)
	if err != nil {
		return nil, fmt.Errorf("%.60s is not a value of type %s", value, s.Name)
	}
	return converted, nil
}

func (s *shape) convertElements(array []byte) ([]byte, error) {
	elements, err := new(jsonrow.Splitter).Elements(array)
	parts := make([][]byte, len(elements))
	for i := 0; err == nil && i < len(elements); i++ {
		parts[i], err = s.Items.convert(elements[i].Value)
		if err == nil && s.Items.columnType().Kind == batch.JSONB && !isNull(elements[i].Value) {
			parts[i] = jsonrow.Unquote(elements[i].Value) // a Document cannot lie inside JSON
			if isNull(bytes.TrimSpace(parts[i])) {
				err = fmt.Errorf("element %d is JSON's null, which a list cannot tell from NULL", i+1)
			}
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(","))), err
}

func date(_ *shape, value []byte) ([]byte, error) {
	days, err := strconv.ParseInt(string(value), 10, 32)
	return time.Unix(days*86400, 0).UTC().AppendFormat(nil, `"2006-01-02"`), err
}

// clock writes hours beyond a day as they are, as an interval takes them.
func clock(unit time.Duration) func(*shape, []byte) ([]byte, error) {
	perSecond := int64(time.Second / unit)
	return func(_ *shape, value []byte) ([]byte, error) {
		digits, negative := bytes.CutPrefix(value, []byte("-"))
		n, err := strconv.ParseInt(string(digits), 10, 64)
		sign, seconds := "", n/perSecond
		if negative {
			sign = "-"
		}
		text := fmt.Sprintf("%s%02d:%02d:%02d.%09d", sign, seconds/3600, seconds/60%60, seconds%60, n%perSecond*int64(unit))
		return strconv.AppendQuote(nil, strings.TrimSuffix(strings.TrimRight(text, "0"), ".")), err
	}
}

// infinities are the numbers that stand for Postgres's, whatever the unit.
var infinities = map[int64]string{9223372036825200000: `"infinity"`, -9223372036832400000: `"-infinity"`}

func instant(unit time.Duration) func(*shape, []byte) ([]byte, error) {
	perSecond := int64(time.Second / unit)
	return func(_ *shape, value []byte) ([]byte, error) {
		n, err := strconv.ParseInt(string(value), 10, 64)
		if word, ok := infinities[n]; ok {
			return []byte(word), nil
		}
		return time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC().AppendFormat(nil, `"2006-01-02T15:04:05.999999999"`), err
	}
}

func withoutZone(_ *shape, value []byte) ([]byte, error) {
	if text, ok := bytes.CutSuffix(value, []byte(`Z"`)); ok {
		return fmt.Appendf(nil, `%s"`, text), nil
	}
	return value, nil
}

func document(_ *shape, value []byte) ([]byte, error) {
	if value[0] == '"' {
		if text := jsonrow.Unquote(value); json.Valid(text) && utf8.Valid(text) {
			return jsonrow.Document(text), nil
		}
	}
	return nil, strconv.ErrSyntax
}

func fixedDecimal(s *shape, value []byte) ([]byte, error) {
	if value[0] == '-' || value[0]-'0' <= 9 { // the converter's decimal.format is NUMERIC
		return value, nil
	}
	var unscaled []byte
	scale, err := strconv.Atoi(s.Parameters.Scale)
	if err == nil {
		err = json.Unmarshal(value, &unscaled)
	}
	if err != nil {
		return nil, err
	}
	return decimal(unscaled, scale)
}

func variableDecimal(_ *shape, value []byte) ([]byte, error) {
	var parts struct {
		Scale *int
		Value []byte
	}
	if err := json.Unmarshal(value, &parts); err != nil || parts.Scale == nil {
		return nil, strconv.ErrSyntax
	}
	return decimal(parts.Value, *parts.Scale)
}

// maxDigits is beyond any numeric of Postgres.
const maxDigits = 150_000

// decimal spells a big-endian two's complement, divided by ten to the scale.
func decimal(unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) == 0 || len(unscaled) > maxDigits/2 || scale > maxDigits || scale < -maxDigits {
		return nil, strconv.ErrRange
	}
	n, sign := new(big.Int).SetBytes(unscaled), ""
	if unscaled[0] >= 0x80 {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n), "-"
	}
	digits := n.String()
	if scale <= 0 && n.Sign() == 0 {
		return []byte("0"), nil
	} else if scale <= 0 {
		return []byte(sign + digits + strings.Repeat("0", -scale)), nil
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	return []byte(sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]), nil
}
