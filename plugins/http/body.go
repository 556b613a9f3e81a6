package main

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/sdk"
)

// framing is what goes around and between the rows of a body.
type framing struct{ start, between, end, contentType string }

var (
	asLines = framing{"", "\n", "\n", "application/x-ndjson"}
	asArray = framing{"[", ",", "]", "application/json"}
)

// payloadColumns are the positions of the columns of a sink whose rows are ready requests, or -1.
type payloadColumns struct{ payload, url, key int }

// shape makes bodies of rows.
type shape struct {
	framing
	payloadColumns
	maxRows int
	// records and check are nil for payloads.
	records *sdk.Records
	check   *jsonstyle.Check
}

func payloadColumnsOf(sink *sdk.Sink) (payloadColumns, error) {
	schema := &sink.Schema
	p := payloadColumns{schema.Index("payload"), schema.Index("url"), schema.Index("idempotency_key")}
	if len(schema.Columns) == 1 {
		p = payloadColumns{0, -1, -1}
	}
	for i, column := range schema.Columns {
		if i != p.payload && i != p.url && i != p.key {
			return p, invalid(`payloads have one column, or the columns "payload", "url" and "idempotency_key", and the sink has %q`, column.Name)
		} else if column.Kind != batch.Varchar && (i != p.payload || column.Kind != batch.JSONB) {
			return p, invalid("the column %q must be varchar, or as a payload jsonb, and is %s", column.Name, column.Type)
		}
	}
	if p.payload < 0 || sink.Type != abi.AppendOnly {
		return p, invalid(`payloads need an append-only sink with a column "payload"`)
	}
	return p, nil
}

func newShape(sink *sdk.Sink, c *config) (*shape, error) {
	columns, err := payloadColumnsOf(sink)
	switch {
	case c.Body == "payload" && err != nil:
		return nil, err
	case c.Body == "payload" || c.Body == "" && err == nil:
		return newPayloadShape(sink, c, columns)
	}
	s := &shape{framing: asLines, payloadColumns: payloadColumns{-1, -1, -1}, maxRows: cmp.Or(c.BatchSize, 1000)}
	if c.Body == "json_array" {
		s.framing = asArray
	}
	options := c.Over(encode.Options{OpField: c.OpField})
	if sink.Type != abi.AppendOnly {
		options.OpField = cmp.Or(c.OpField, "op")
	}
	s.check = jsonstyle.NewCheck(&sink.Schema, options)
	s.records, err = sdk.NewRecords(&sink.Schema, options)
	return s, err
}

func newPayloadShape(sink *sdk.Sink, c *config, columns payloadColumns) (*shape, error) {
	s := &shape{framing: framing{contentType: "text/plain"}, payloadColumns: columns, maxRows: cmp.Or(c.BatchSize, 1)}
	isJSON := sink.Schema.Columns[s.payload].Kind == batch.JSONB
	switch {
	case c.OpField != "":
		return nil, invalid(`property "op_field": a payload has no place for it; set "body"`)
	case s.key >= 0 && c.IdempotencyHeader == "":
		return nil, invalid(`property "idempotency.header" is empty, which would leave the column "idempotency_key" unused`)
	case s.maxRows > 1 && (!isJSON || s.url >= 0 || s.key >= 0):
		return nil, invalid(`property "batch_size": only jsonb payloads without other columns go several to a request; for whole rows, set "body"`)
	case s.maxRows > 1:
		s.framing = asArray
	case isJSON:
		s.contentType = asArray.contentType
	}
	return s, nil
}

func (s *shape) load(rows *batch.Batch) error {
	if s.records == nil {
		return nil
	}
	return s.records.Encode(rows, 0, rows.Len())
}

const maxKey = 255

var (
	errNull   = errors.New("it is NULL, so there is no request to make of the row")
	errBadKey = errors.New("an idempotency key has 1 to 255 visible ASCII characters")
)

// unfit returns why a row can be in no request.
func (s *shape) unfit(row batch.Row) (column string, reason error) {
	if s.records != nil {
		return s.check.Lossy(row)
	}
	columns := row.Batch.Schema().Columns
	for i := range columns {
		if row.IsNull(i) {
			return columns[i].Name, errNull
		}
	}
	if s.key >= 0 {
		if key := row.Text(s.key); key == "" || len(key) > maxKey || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return columns[s.key].Name, errBadKey
		}
	}
	if s.url >= 0 {
		_, reason = parseURL(row.Text(s.url))
	}
	return "url", reason
}

func (s *shape) record(rows *batch.Batch, row int) []byte {
	if s.records != nil {
		return s.records.Record(row)
	}
	return rows.Column(s.payload).Bytes(row)
}

// request copies all that it needs, since net/http may still be sending it after an early answer.
func (s *shape) request(rows *batch.Batch, changes []change) (r request) {
	size := len(s.start) + len(s.end)
	for _, c := range changes {
		size += c.size
	}
	r.body = append(make([]byte, 0, size), s.start...)
	for i, c := range changes {
		for row := c.row; row < c.row+c.rows; row++ {
			if i > 0 || row > c.row {
				r.body = append(r.body, s.between...)
			}
			r.body = append(r.body, s.record(rows, row)...)
		}
	}
	r.body = append(r.body, s.end...)
	first := rows.Row(changes[0].row)
	if s.url >= 0 {
		r.url, _ = url.Parse(strings.Clone(first.Text(s.url))) // unfit has checked it
	}
	if s.key >= 0 {
		r.key = strings.Clone(first.Text(s.key))
	}
	return r
}

func (s *shape) close() error {
	if s.records == nil {
		return nil
	}
	return s.records.Close()
}
