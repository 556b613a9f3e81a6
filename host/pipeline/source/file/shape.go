package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// ended reports whether an error of next is just the end of the rows.
func ended(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, record.ErrUnfinished) }

// next returns the next record that is to be a row. Unless it has a Fault, it has a cell for each name
// that is not empty.
func (in *input) next() (*record.Record, error) {
	if in.layout == nil {
		return nil, in.end
	}
	for {
		r, err := in.Next()
		switch {
		case err != nil:
			return nil, err
		case r.Empty() && !in.keepsEmpty(r):
			in.skipped += min(len(r.Cells)-1, 1)
			continue
		case r.Fault != nil:
		case in.layout.JSON:
			r.Fault = in.splitObject(r)
		default:
			r.Fault = in.checkShape(r)
		}
		return r, nil //nolint:nilerr // a fault belongs to the record, and reading goes on after it
	}
}

func (in *input) keepsEmpty(r *record.Record) bool {
	return !in.layout.JSON && len(r.Cells) >= in.needed && (in.s.emptyRows == "keep" || in.s.emptyRows == "" && in.exact)
}

func (in *input) checkShape(r *record.Record) error {
	if len(r.Cells) != in.needed || in.nameless {
		fits := len(r.Cells) >= in.needed
		for i := 0; fits && i < len(r.Cells); i++ {
			fits = i < in.needed && in.names[i] != "" || len(bytes.TrimSpace(r.Cells[i].Text)) == 0
		}
		// A delimiter too many in the middle of a row also leaves an empty cell at its end, if the last column is empty.
		if !fits || len(r.Cells) > len(in.names) && len(r.Cells) != in.layout.RowWidth {
			return in.misshapen(r)
		}
	}
	if in.exact || in.needed < 2 || in.layout.Header == in.layout.Body {
		return nil
	}
	for i, name := range in.names[:in.needed] {
		if string(bytes.TrimPrefix(r.Cells[i].Text, []byte("\ufeff"))) != name {
			return nil
		}
	}
	return errors.New("it repeats the header, as when files are joined; load them as separate files")
}

func (in *input) misshapen(r *record.Record) error {
	if in.layout.Header == in.layout.Body {
		return fmt.Errorf("it has %d cells between %q, for %d columns", len(r.Cells), in.layout.Delimiter, in.needed)
	}
	named := len(slices.DeleteFunc(slices.Clone(in.names), func(name string) bool { return name == "" }))
	return fmt.Errorf(`it has %d cells between %q, which do not fit the %d names of the header at line %d; a cell that holds the delimiter needs quotes, `+
		`and source properties "skip_rows" and "csv.delimiter" say where the header is and how it is cut`, len(r.Cells), in.layout.Delimiter, named, in.layout.Above)
}

// splitObject makes a cell of each field's JSON.
func (in *input) splitObject(r *record.Record) error {
	members, err := in.splitter.Members(r.Cells[0].Text)
	if err != nil {
		return err
	} else if len(members) > record.MaxCells || slices.ContainsFunc(members, func(m jsonrow.Member) bool { return len(m.Name) == 0 }) {
		return fmt.Errorf("it has a field without a name, or more than %d fields", record.MaxCells)
	}
	r.Cells = r.Cells[:0]
	for i, member := range members {
		if i == len(in.names) {
			in.names = append(in.names, "")
		}
		if in.names[i] != string(member.Name) {
			in.names[i], in.renamed = string(member.Name), true
		}
		r.Cells = append(r.Cells, record.Cell{Text: member.Value})
	}
	in.names, in.renamed = in.names[:len(members)], in.renamed || len(in.names) != len(members)
	return nil
}

// null reports whether a cell is NULL in a column of any type.
func (in *input) null(c record.Cell) bool {
	switch {
	case in.layout.JSON:
		return c.Text[0] == 'n'
	case len(c.Text) == 0:
		return !c.Quoted
	}
	return len(in.s.nulls) > 0 && (!c.Quoted || in.layout.AllQuoted) && slices.Contains(in.s.nulls, string(bytes.TrimSpace(c.Text)))
}
