package main

import (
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
}

func newDocuments(l *layout, c *config) (d *documents, err error) {
	d = &documents{layout: l, options: c.style.Over(jsonstyle.Document())}
	d.options.Columns = l.fields
	d.records, err = sdk.NewRecords(l.schema, d.options)
	return d, err
}

func (d *documents) of(row batch.Row) []byte {
	if len(d.fields) == 0 { // which to the encoder means all
		return []byte("{}")
	}
	return d.records.Record(row.Index)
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
