// Package layout finds out from a file's first lines how it is written, and where its rows start.
package layout

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

// Layout is stored with a file's position, since more lines could lead to another one.
type Layout struct {
	JSON bool `json:"json,omitempty"`
	record.Dialect
	// Header and Body are where the names and the rows start. They are equal if there is no header.
	Header int `json:"header,omitempty"`
	Body   int `json:"body,omitempty"`
	// Above counts the lines before Body.
	Above int64 `json:"above,omitempty"`
	// Width counts the cells of the header, or else of the first row.
	Width int `json:"width,omitempty"`
	// RowWidth counts those of the first rows if they agree, and is more if only rows end in a delimiter.
	RowWidth int `json:"row_width,omitempty"`
	// Indexed says that the first column has values and no name, as pandas and R write it.
	Indexed bool `json:"indexed,omitempty"`
	// AllQuoted says that the writer quotes what needs no quotes, so that they carry no meaning.
	AllQuoted bool `json:"all_quoted,omitempty"`
	// Titles counts the lines with text that were found to lie above the header.
	Titles int `json:"-"`
}

// Hints is what is known beforehand.
type Hints struct {
	// Format is "csv", "tsv", "json" or empty.
	Format string
	// Delimiter is empty if it is to be found.
	Delimiter, Quote string
	// Header is "true", "false" or empty.
	Header string
	// Skip is the number of lines to pass over, or -1 to find the titles.
	Skip int
	// Known reports whether a text is the name of a column that is expected.
	Known func(name string) bool
}

// SampleSize is how many records Detect looks at.
const SampleSize = 100

var (
	delimiters = []string{",", ";", "\t", "|"}
	// separatorLine is how a file tells Excel its delimiter.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=(.)"?[,;\s]*$`)
	objectStart   = regexp.MustCompile(`^\s*(\[\s*)?\{\s*("|\}|$)`)
)

// Detect returns nil if head has no record yet. Whole says that nothing follows head.
func Detect(head []byte, whole bool, hints Hints) (*Layout, error) {
	from := len(head) - len(bytes.TrimPrefix(head, []byte("\ufeff")))
	lines := record.Sample(head, from, whole, record.Dialect{}, max(hints.Skip, 0)+1)
	skip := max(hints.Skip, 0)
	if len(lines) > 0 && hints.Format != "json" {
		if found := separatorLine.FindSubmatch(lines[0].Raw); found != nil {
			hints.Delimiter, skip = cmp.Or(hints.Delimiter, string(found[1])), max(skip, 1)
		}
	}
	if len(lines) < skip {
		return nil, nil
	} else if skip > 0 {
		from = lines[skip-1].End
	}
	text := bytes.TrimSpace(head[from:])
	if len(text) == 0 {
		return nil, nil
	} else if hints.Format == "json" || hints.Format == "" && objectStart.Match(text) {
		if first, _, _ := bytes.Cut(text, []byte("\n")); text[0] == '[' || len(first) < len(text) && len(bytes.TrimSpace(first)) == 1 {
			return nil, errors.New(`it is one JSON document, not one object a line; jq -c '.[]' turns an array into lines, and jq -c . an object`)
		}
		return &Layout{JSON: true, Header: from, Body: from, Above: int64(skip)}, nil
	}
	t, err := choose(head, from, whole, hints)
	if t == nil || err != nil {
		return nil, err
	}
	return t.layout(hints)
}

// choose tries each delimiter. One that cuts no header stands for a file of one column.
func choose(head []byte, from int, whole bool, hints Hints) (*table, error) {
	candidates := delimiters
	if hints.Delimiter != "" {
		candidates = []string{hints.Delimiter}
	} else if hints.Format == "tsv" {
		candidates = []string{"\t", ",", ";", "|"}
	}
	var tables []*table
	for _, delimiter := range candidates {
		dialect := record.Dialect{Delimiter: delimiter, Quote: hints.Quote}
		t := findHeader(record.Sample(head, from, whole, dialect, SampleSize), dialect, hints)
		if t != nil && t.spaced() {
			dialect.Spaced = true
			t = findHeader(record.Sample(head, from, whole, dialect, SampleSize), dialect, hints)
		}
		if t != nil {
			tables = append(tables, t)
		}
	}
	if len(tables) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(tables, func(a, b *table) int { return slices.Compare(b.score, a.score) })
	if best := tables[0]; len(tables) > 1 && len(best.header.Cells) > 1 && slices.Equal(best.score, tables[1].score) && (hints.Format != "tsv" || best.Delimiter != "\t") {
		return nil, fmt.Errorf(`both %q and %q could be the delimiter of line %d; set source property "csv.delimiter"`, best.Delimiter, tables[1].Delimiter, best.header.Line)
	}
	return tables[0], nil
}

func (t *table) layout(hints Hints) (*Layout, error) {
	header := t.header
	l := &Layout{Dialect: t.Dialect, Header: header.Start, Body: header.End, Width: len(header.Cells), Titles: t.titles}
	l.AllQuoted = !slices.ContainsFunc(header.Cells, func(c record.Cell) bool { return !c.Quoted && len(c.Text) > 0 })
	l.AllQuoted = l.AllQuoted && slices.ContainsFunc(header.Cells, func(c record.Cell) bool { return !bytes.ContainsAny(c.Text, t.Delimiter+t.Quote+"\r\n") })
	if len(t.rows) > 0 && !slices.ContainsFunc(t.rows, func(r record.Sampled) bool { return len(r.Cells) != len(t.rows[0].Cells) }) {
		l.RowWidth = len(t.rows[0].Cells)
	}
	if hints.Header == "false" {
		l.Body, l.Above = header.Start, header.Line-1
		return l, nil
	} else if header.Fault != nil {
		return nil, fmt.Errorf("the header, line %d: %w", header.Line, header.Fault)
	}
	l.Above = header.Line + int64(record.CountBreaks(header.Raw))
	l.Indexed = blank(header.Cells[0]) && slices.ContainsFunc(t.rows, func(r record.Sampled) bool { return !blank(r.Cells[0]) })
	for _, c := range header.Cells {
		if hints.Header == "" && cell.LooksTyped(c.Text) && !hints.Known(string(c.Text)) {
			return nil, fmt.Errorf(`line %d has the value %.60q where a column's name is expected; set source property "csv.header" to false if the file has no header, `+
				`or to true if that is a name, or "skip_rows" to the number of lines above the header`, header.Line, c.Text)
		}
	}
	return l, nil
}
