package file

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/columns"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// errColumns says that the file has a column which the rows lack, or which they have in a form for JSON.
var errColumns = errors.New("the columns do not fit")

// decoder makes rows of one file's records.
type decoder struct {
	in    *input
	table *table
	// cells has a reader for each column; of JSON, only for those with dates.
	cells []*cell.Column
	// matched has the column of each of the input's names, and absent the columns that have none.
	matched, absent []int
	unknown         int

	json    *jsonrow.Decoder
	members []jsonrow.Member
	// scratch holds the names and the rewritten values of members.
	scratch []byte
}

func newDecoder(in *input, t *table) *decoder {
	d := &decoder{in: in, table: t, cells: make([]*cell.Column, len(t.Fields)), unknown: -1}
	for i, field := range t.Fields {
		if cell.Dated(field.Kind) || !in.layout.JSON && textvalue.For(field.Type) != nil {
			style := cmp.Or(in.at.Styles[field.Name], t.files[in.name].styles[field.Name])
			d.cells[i] = cell.NewColumn(&in.rules, field.Type, style, t.guessed[i])
		}
	}
	if in.layout.JSON {
		d.json = jsonrow.NewDecoder(&t.schema, jsonrow.Options{Declared: t.origin != inferred})
	}
	return d
}

func (d *decoder) match() {
	d.matched, d.in.renamed = d.table.Match(d.in.names), false
	for n, i := range d.matched {
		// With "*" among the ignored names, one that only the target has is not to be lost.
		if i == columns.Ignored && d.table.origin == fromTarget && d.table.base.Match(d.in.names[n : n+1])[0] >= 0 || i >= 0 && d.json == nil && d.cells[i] == nil {
			d.matched[n] = columns.Unknown
		}
	}
	d.unknown, d.absent = slices.Index(d.matched, columns.Unknown), d.absent[:0]
	for i := 0; i < len(d.cells) && d.json == nil; i++ {
		if !slices.Contains(d.matched, i) {
			d.absent = append(d.absent, i)
		}
	}
}

// add appends a row, or leaves the builder as it was.
func (d *decoder) add(rows *batch.Builder, r *record.Record) error {
	if d.in.renamed {
		d.match()
	}
	if d.unknown >= 0 {
		return errColumns
	} else if d.json != nil {
		return d.addObject(rows, r)
	}
	rows.AppendOp(batch.Insert)
	for n, i := range d.matched {
		if i < 0 {
			continue
		} else if c := r.Cells[n]; d.in.null(c) {
			rows.Column(i).AppendNull()
		} else if err := d.cells[i].Append(rows.Column(i), c.Text); err != nil {
			if rows.Truncate(rows.Len() - 1); !bytes.ContainsAny(c.Text, "0123456789") {
				err = fmt.Errorf(`%w; if it means that there is none, add it to source property "csv.null"`, err)
			}
			return fmt.Errorf("column %.100q: %w", d.in.names[n], err)
		}
	}
	for _, i := range d.absent {
		rows.Column(i).AppendNull()
	}
	return nil
}

func (d *decoder) addObject(rows *batch.Builder, r *record.Record) error {
	d.members, d.scratch = d.members[:0], d.scratch[:0]
	for n, i := range d.matched {
		if i < 0 {
			continue
		}
		field, start := &d.table.Fields[i], len(d.scratch)
		d.scratch = append(d.scratch, field.Name...)
		member := jsonrow.Member{Name: d.scratch[start:], Value: r.Cells[n].Text}
		switch {
		case member.Value[0] != '"':
		case d.cells[i] != nil:
			text := jsonrow.Unquote(member.Value)
			plain, err := d.cells[i].Plain(text)
			if err != nil {
				return fmt.Errorf("field %.100q: %w", d.in.names[n], err)
			} else if string(plain) != string(text) {
				start = len(d.scratch)
				d.scratch = append(append(append(d.scratch, '"'), plain...), '"')
				member.Value = d.scratch[start:]
			}
		case d.in.exact && field.Kind == batch.JSONB && !d.table.guessed[i] && json.Valid(jsonrow.Unquote(member.Value)):
			member.Value = jsonrow.Unquote(member.Value)
		}
		d.members = append(d.members, member)
	}
	return d.json.AppendMembers(rows, batch.Insert, d.members)
}

// lookAhead settles the undecided columns by the values from the current record to the file's end.
func (d *decoder) lookAhead(ctx context.Context) error {
	from := d.in.part
	from.at.Position, from.at.Layout = d.in.Position(), d.in.layout
	in, err := d.in.s.openInput(ctx, from, &d.table.expectation)
	if err != nil {
		return err
	}
	defer in.close()
	var matched []int
	shown := make([]cell.Style, len(d.cells))
	r, err := in.next()
	if err == nil {
		err = in.each(ctx, r, func(r *record.Record) error {
			if r.Fault != nil {
				return nil //nolint:nilerr // it is rejected when its turn comes
			} else if in.renamed {
				matched, in.renamed = d.table.Match(in.names), false
			}
			for n, i := range matched {
				if i < 0 || d.cells[i] == nil || !d.cells[i].Undecided() {
					continue
				}
				text := r.Cells[n].Text
				if in.layout.JSON && text[0] == '"' {
					text = jsonrow.Unquote(text)
				}
				shown[i] = shown[i].With(d.cells[i].Shows(text))
			}
			return nil
		})
	}
	if !ended(err) {
		return in.explain(err)
	}
	for i, c := range d.cells {
		if c != nil && c.Undecided() {
			c.Settle(shown[i])
		}
	}
	return nil
}

// styles returns the earlier ones with those that the columns have now.
func (d *decoder) styles() map[string]cell.Style {
	styles := map[string]cell.Style{}
	maps.Copy(styles, d.in.at.Styles)
	for i, c := range d.cells {
		if c != nil && c.Style() != "" {
			styles[d.table.Fields[i].Name] = c.Style()
		}
	}
	return styles
}
