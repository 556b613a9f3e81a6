// Package record turns changes into the keys and values of Kafka records.
package record

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/sdk"
)

type config struct {
	jsonstyle.Config
	Format    string `prop:"format"`
	KeyEncode string `prop:"key_encode"`
	Schemas   string `prop:"schemas.enable"`
}

// What a record says, in Debezium's letters.
const (
	created   = 'c'
	updated   = 'u'
	deleted   = 'd'
	tombstone = 0
)

// noRow stands for the old half of an update that came without one.
const noRow = -1

// entry is one record. It points at rows, so that a batch's records need not all be built at once.
type entry struct {
	row, before int32
	op          byte
}

// Format holds the records of one batch of rows at a time.
type Format struct {
	values, keys *sdk.Records // keys is nil without a key, and for the bytes of rawKey
	rawKey       int
	check        *jsonstyle.Check
	// debezium is nil in the other formats.
	debezium           *envelope
	keyWrap, valueWrap wrap

	rows    *batch.Batch
	entries []entry
}

// NewFormat checks the sink's format, and returns it without records.
func NewFormat(sink *sdk.Sink) (*Format, error) {
	var c config
	if err := sink.Decode(&c); err != nil {
		return nil, err
	}
	style, schema := jsonstyle.Message(c.Format != ""), &sink.Schema
	c.Format = cmp.Or(c.Format, map[abi.SinkType]string{abi.AppendOnly: "plain", abi.Upsert: "upsert", abi.Retract: "debezium"}[sink.Type])
	f := &Format{}
	if c.Format == "debezium" {
		f.debezium, c.Schemas = newEnvelope(sink), cmp.Or(c.Schemas, "true")
		style.Date, style.Timestamptz = "unix_day", "utc_string"
	}
	style = c.Over(style)
	if err := c.check(sink, style); err != nil {
		return nil, err
	}
	if c.Schemas == "true" {
		f.keyWrap.head, f.valueWrap.head = schemaHeads(sink, style, f.debezium != nil)
	}
	if f.check = jsonstyle.NewCheck(schema, style); c.Schemas == "true" && c.Float == "" {
		f.check = f.check.Finite()
	}
	var err error
	if f.values, err = sdk.NewRecords(schema, style); err != nil || len(schema.Key) == 0 {
		return f, err
	}
	switch style.Columns = schema.Key; c.KeyEncode {
	case "bytes":
		f.rawKey, f.keyWrap.head = schema.Key[0], nil
		return f, nil
	case "text":
		style.Format, f.keyWrap.head = "text", nil
	}
	f.keys, err = sdk.NewRecords(schema, style)
	return f, err
}

func (c *config) check(sink *sdk.Sink, style encode.Options) error {
	key := sink.Schema.Key
	switch {
	case c.Format == "plain" && sink.Type != abi.AppendOnly:
		return abi.Errorf(abi.InvalidConfig, `property "format": plain has no place for the deletes of a sink of type %s; use upsert or debezium, or make the sink append-only`, sink.Type)
	case c.Format != "plain" && len(key) == 0:
		return abi.Errorf(abi.InvalidConfig, `the format %s needs a key; set "primary_key"`, c.Format)
	case c.KeyEncode != "json" && len(key) != 1:
		return abi.Errorf(abi.InvalidConfig, `property "key_encode": %s needs a key of one column, and the sink's has %d`, c.KeyEncode, len(key))
	case c.KeyEncode == "bytes" && sink.Schema.Columns[key[0]].Kind != batch.Bytea:
		return abi.Errorf(abi.InvalidConfig, `property "key_encode": bytes needs a key of type bytea, not %s`, sink.Schema.Columns[key[0]])
	case c.Schemas == "true" && style.JSONB == "dynamic":
		return abi.Errorf(abi.InvalidConfig, `property "jsonb.handling.mode": a schema has no type for dynamic; set schemas.enable = false`)
	}
	return nil
}

// Load replaces the records by those of the rows, and rejects the rows that can have none.
func (f *Format) Load(ctx context.Context, rows *batch.Batch) error {
	f.rows, f.entries = rows, f.entries[:0]
	if err := f.values.Encode(rows, 0, rows.Len()); err != nil {
		return err
	}
	if f.keys != nil {
		if err := f.keys.Encode(rows, 0, rows.Len()); err != nil {
			return err
		}
	}
	if f.debezium != nil {
		f.debezium.stamp(time.Now())
	}
	for i := 0; i < rows.Len(); i++ {
		before := noRow
		if rows.Op(i) == batch.UpdateDelete && i+1 < rows.Len() && rows.Op(i+1) == batch.UpdateInsert && f.keepsKey(i) {
			before, i = i, i+1
		}
		if column, reason := f.unfit(rows.Row(i)); reason != nil {
			if err := sdk.Reject(ctx, rows.Row(i), column, reason); err != nil {
				return err
			}
			continue
		}
		f.add(i, before)
	}
	return nil
}

// keepsKey compares the keys as Kafka will, for which 1.0 is not 1.00.
func (f *Format) keepsKey(old int) bool {
	key := f.bareKey(old)
	if key == nil || !bytes.Equal(key, f.bareKey(old+1)) {
		return false
	}
	// With a new key that is to be rejected, the old one must still be removed.
	_, reason := f.unfit(f.rows.Row(old + 1))
	return reason == nil || bytes.Equal(f.rows.Row(old).AppendKey(nil), f.rows.Row(old+1).AppendKey(nil))
}

var errNullKey = errors.New("a key that is not JSON cannot be NULL")

func (f *Format) unfit(row batch.Row) (column string, reason error) {
	if key := row.Batch.Schema().Key; len(key) > 0 && f.bareKey(row.Index) == nil {
		return row.Batch.Schema().Columns[key[0]].Name, errNullKey
	}
	return f.check.Lossy(row)
}

func (f *Format) add(row, before int) {
	e := entry{int32(row), int32(before), created}
	switch op := f.rows.Op(row); {
	case op.Removes() && f.debezium != nil:
		f.entries = append(f.entries, entry{e.row, e.row, deleted})
		e.op = tombstone
	case op.Removes():
		e.op = tombstone
	case op == batch.UpdateInsert && (before != noRow || row == 0 || f.rows.Op(row-1) != batch.UpdateDelete):
		e.op = updated // whereas a change of the key is a delete and a create
	}
	f.entries = append(f.entries, e)
}

// bareKey is nil for NULL.
func (f *Format) bareKey(row int) []byte {
	if f.keys != nil {
		return f.keys.Record(row)
	}
	c := f.rows.Column(f.rawKey)
	switch key := c.Bytes(row); {
	case c.IsNull(row):
		return nil
	case len(key) == 0:
		return []byte{}
	default:
		return key
	}
}

// Len returns the number of records.
func (f *Format) Len() int { return len(f.entries) }

// Row returns the position of the row that a record stands for.
func (f *Format) Row(record int) int { return int(f.entries[record].row) }

// Key returns a record's key, or nil if the sink has none. It is valid until the next call.
func (f *Format) Key(record int) []byte {
	if len(f.rows.Schema().Key) == 0 {
		return nil
	}
	return f.keyWrap.around(f.bareKey(f.Row(record)))
}

// Value returns a record's value, or nil for a tombstone. It is valid until the next call.
func (f *Format) Value(record int) []byte {
	e := f.entries[record]
	if e.op == tombstone {
		return nil
	}
	value := f.values.Record(int(e.row))
	if f.debezium != nil {
		var before []byte
		if e.before != noRow {
			before = f.values.Record(int(e.before))
		}
		if e.op == deleted {
			value = nil
		}
		value = f.debezium.of(e.op, before, value)
	}
	return f.valueWrap.around(value)
}

// Close frees the encoders.
func (f *Format) Close() error {
	if f.keys == nil {
		return f.values.Close()
	}
	return errors.Join(f.values.Close(), f.keys.Close())
}
