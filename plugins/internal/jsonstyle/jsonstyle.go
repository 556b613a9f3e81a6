// Package jsonstyle turns RisingWave's JSON encode options into the encoder's, and finds the values
// that they cannot spell.
package jsonstyle

import (
	"cmp"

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
