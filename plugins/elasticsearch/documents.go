package main

import (
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/jsonstyle"
	"github.com/sinkhost/sinkhost/sdk"
)

// documents holds the JSON of one batch's rows.
type documents struct {
	*layout
	options encode.Options
	records *sdk.Records

	// nullable has the fields that the batch may have left out.
	nullable []int
	// partial encodes the fields in kept, those of the last row that had left some out.
	partial *encode.Encoder
	kept    []int
}

func newDocuments(l *layout, c *config) (d *documents, err error) {
	d = &documents{layout: l, options: c.style.Over(jsonstyle.Document())}
	d.options.Columns = l.fields
	d.records, err = sdk.NewRecords(l.schema, d.options)
	return d, err
}

func (d *documents) encode(rows *batch.Batch) error {
	d.nullable = slices.DeleteFunc(append(d.nullable[:0], d.fields...), func(i int) bool { return !rows.Column(i).Nullable() })
	return d.records.Encode(rows, 0, rows.Len())
}

// of returns a row's document, and the first column that it lacks because the source left it out, or -1.
func (d *documents) of(row batch.Row) (document []byte, left int) {
	unchanged := func(i int) bool { return row.Batch.Column(i).IsUnchanged(row.Index) }
	fields, left := d.fields, -1
	if n := slices.IndexFunc(d.nullable, unchanged); n >= 0 {
		fields, left = slices.DeleteFunc(slices.Clone(fields), unchanged), d.nullable[n]
	}
	switch {
	case len(fields) == 0: // which to an encoder means all
		return []byte("{}"), left
	case left < 0:
		return d.records.Record(row.Index), left
	case !slices.Equal(fields, d.kept):
		options := d.options
		options.Columns, d.kept = fields, fields
		d.partial, _ = encode.New(d.schema, options) // it took more columns before
	}
	line := d.partial.AppendRow(nil, row.Batch, row.Index)
	return line[:len(line)-1], left
}

// blamed returns the column that the server's reason for refusing a document names, or "".
func (d *documents) blamed(refused error) string {
	reason := refusalIn(refused).Reason
	for _, i := range d.fields {
		if name := d.name(i); strings.Contains(reason, "field ["+name+"]") || strings.Contains(reason, "field ["+name+".") {
			return name
		}
	}
	return ""
}
