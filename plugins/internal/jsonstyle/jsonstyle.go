// Package jsonstyle turns RisingWave's JSON encode options into the encoder's, and finds the keys that
// they would make equal.
package jsonstyle

import (
	"cmp"
	"errors"
	"math"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Config is embedded in a connector's own. Its manifest declares those of the properties that it wants
// to offer, with the values of encode.Options and without defaults.
type Config struct {
	Date        string `prop:"date.handling.mode"`
	Time        string `prop:"time.handling.mode"`
	Timestamp   string `prop:"timestamp.handling.mode"`
	Timestamptz string `prop:"timestamptz.handling.mode"`
	JSONB       string `prop:"jsonb.handling.mode"`
	Float       string `prop:"float.handling.mode"`
}

// Message returns how RisingWave spells values for Kafka and Redis. That depends on whether the sink
// has a FORMAT clause, which arrives as the property "format".
func Message(hasFormat bool) encode.Options {
	o := encode.Options{Date: "number", Time: "milli", Timestamp: "milli"}
	if !hasFormat {
		o.Timestamptz = "utc_without_suffix"
	}
	return o
}

// Document returns how RisingWave spells values for Elasticsearch.
func Document() encode.Options {
	return encode.Options{Timestamptz: "utc_without_suffix", JSONB: "dynamic"}
}

// Over returns the defaults with what the properties change.
func (c Config) Over(defaults encode.Options) encode.Options {
	o := defaults
	o.Date, o.Time, o.Timestamp = cmp.Or(c.Date, o.Date), cmp.Or(c.Time, o.Time), cmp.Or(c.Timestamp, o.Timestamp)
	o.Timestamptz, o.JSONB, o.NonFinite = cmp.Or(c.Timestamptz, o.Timestamptz), cmp.Or(c.JSONB, o.JSONB), cmp.Or(c.Float, o.NonFinite)
	return o
}

// KeyCheck finds values that lose something when they are encoded. In a key, that would let one row
// replace another.
type KeyCheck struct {
	options encode.Options
	// columns are those of the key that can hold such a value.
	columns []int
}

// NewKeyCheck returns the check of a schema's key.
func NewKeyCheck(schema *batch.Schema, options encode.Options) *KeyCheck {
	k := &KeyCheck{options: options}
	for _, position := range schema.Key {
		if k.atRisk(schema.Columns[position].Type) {
			k.columns = append(k.columns, position)
		}
	}
	return k
}

func (k *KeyCheck) atRisk(t batch.Type) bool {
	risk := t.Kind == batch.Time && k.options.Time == "milli" || t.Kind == batch.Timestamp && k.options.Timestamp == "milli" ||
		t.Kind == batch.Timestamptz && k.options.Timestamptz == "milli" ||
		(t.Kind == batch.Float32 || t.Kind == batch.Float64) && k.options.NonFinite == "null"
	for _, field := range t.Fields {
		risk = risk || k.atRisk(field.Type)
	}
	return risk
}

// Lossy returns the first such column of a row, and a reason for sdk.Reject; or a nil reason.
func (k *KeyCheck) Lossy(row batch.Row) (column string, reason error) {
	for _, position := range k.columns {
		c := row.Batch.Column(position)
		if property := k.loses(c, row.Index); property != "" {
			return c.Field().Name, errors.New("the key's JSON could not be told from another key's; change " + property)
		}
	}
	return "", nil
}

// loses returns the property under which a value loses something.
func (k *KeyCheck) loses(c *batch.Column, i int) string {
	if c.IsNull(i) || !k.atRisk(c.Field().Type) {
		return ""
	}
	var lost bool
	kind := c.Field().Kind
	property := kind.String()
	switch kind {
	case batch.Time:
		lost = c.Int64(i)%1e6 != 0
	case batch.Timestamp:
		_, nanos := c.Timestamp(i)
		lost = nanos%1e6 != 0
	case batch.Timestamptz:
		lost = c.Int64(i)%1e3 != 0
	case batch.Float32:
		lost, property = nonFinite(float64(c.Float32(i))), "float"
	case batch.Float64:
		lost, property = nonFinite(c.Float64(i)), "float"
	default:
		return k.losesInside(c, i)
	}
	if lost {
		return property + ".handling.mode"
	}
	return ""
}

func nonFinite(f float64) bool { return math.IsNaN(f) || math.IsInf(f, 0) }

func (k *KeyCheck) losesInside(c *batch.Column, i int) (property string) {
	from, to := i, i+1
	if c.Field().Kind != batch.Struct {
		from, to = c.Elements(i)
	}
	for child := range c.Field().Fields {
		for slot := from; slot < to; slot++ {
			property = cmp.Or(property, k.loses(c.Child(child), slot))
		}
	}
	return property
}
