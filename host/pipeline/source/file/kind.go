// Package file is the source that reads CSV, TSV and JSON lines from files or standard input.
//
// Each file is a partition. Its position has the offset of the next record, a hash of all before it,
// and whatever was decided about how the file is written, so that its rest is read as its start was.
package file

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container often has no zone files
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/layout"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// Kind is the source "file".
var Kind = source.Kind{
	Name: "file", Paths: []string{"path"}, Place: []string{"path"}, Format: 1, Open: open, Offsets: offsets,
	Properties: []abi.Property{
		{Name: "path", Required: true, Description: "A file, a folder, a glob, or - for standard input."},
		{Name: "format", Values: []string{"csv", "tsv", "json"}, Description: "The format of all files, where json is one object a line. If not given, each file's ending or first line decides."},
		{Name: "columns", Description: `Names and types, as in: id bigint, "unit price" numeric, note. If not given, those of the target, or else inferred ones.`},
		{Name: "ignore_columns", Description: "Names in the files to leave out, with commas between them; * for all that the declared columns or the target lack."},
		{Name: "encoding", Description: "The encoding of files without a byte-order mark, such as utf-8, windows-1250 or shift_jis. If not given, UTF-8, UTF-16 or Windows-1252."},
		{Name: "skip_rows", Type: abi.IntProperty, Min: new(int64(0)), Max: new(int64(10000)), Description: "The number of lines above the header. If not given, evident titles are passed over."},
		{Name: "csv.delimiter", Aliases: []string{"delimiter"}, Description: "The character between cells, or tab. If not given, a comma, semicolon, tab or bar, as each file has it."},
		{Name: "csv.quote", Values: []string{"double", "single", "none"}, Default: "double", Description: "The quotes around a cell that holds a delimiter or a line break."},
		{Name: "csv.header", Type: abi.BoolProperty, Description: "Whether the first row has the names. If not given it does, and must not look like values."},
		{Name: "csv.null", Description: `Words that mean NULL beside an empty cell, with commas between them, as in: NULL,n/a,\N.`},
		{Name: "csv.empty_rows", Values: []string{"skip", "keep"}, Description: "Whether a row of only empty cells is passed over, or is a row of NULLs. If not given skip, except in files that the fs connector wrote."},
		{Name: "decimal.separator", Values: []string{"point", "comma"}, Description: "Settles numbers such as 1.234 and 1,234. The other sign then separates thousands."},
		{Name: "date.order", Values: []string{"dmy", "mdy"}, Description: "Settles dates such as 01/02/2024."},
		{Name: "date.first_year", Type: abi.IntProperty, Min: new(int64(1000)), Max: new(int64(9900)), Description: "The earliest year that two digits can mean: with 1950, 49 is 2049 and 50 is 1950."},
		{Name: "time.zone", Default: "UTC", Description: "The zone, such as Europe/Berlin, of times that have none and go into a timestamptz column."},
		{Name: "watch", Type: abi.DurationProperty, Min: new(int64(10)), Description: "Keep running, and look for new files and rows this often."},
		{Name: "watch.settle", Type: abi.DurationProperty, Default: "60s", Description: "How long a watched file must stay unchanged before a last line without a line break counts as a row."},
	},
}

const standardInput = "-"

type config struct {
	path           string
	declared       []batch.Field
	ignored, nulls []string
	encoding       encoding.Encoding
	hints          layout.Hints
	emptyRows      string
	rules          cell.Rules
	watch, settle  time.Duration
}

func configure(p map[string]string) (c config, err error) {
	number := func(name string) int { n, _ := strconv.Atoi(p[name]); return n }
	c = config{
		path: p["path"], ignored: words(p["ignore_columns"]), nulls: words(p["csv.null"]), emptyRows: p["csv.empty_rows"],
		hints: layout.Hints{
			Format: p["format"], Delimiter: p["csv.delimiter"], Header: p["csv.header"], Skip: number("skip_rows"),
			Quote: map[string]string{"double": `"`, "single": "'"}[p["csv.quote"]],
		},
		rules: cell.Rules{Decimal: cell.Style(p["decimal.separator"]), Order: cell.Style(p["date.order"]), FirstYear: number("date.first_year")},
		watch: time.Duration(number("watch")) * time.Millisecond, settle: time.Duration(number("watch.settle")) * time.Millisecond,
	}
	if p["skip_rows"] == "" {
		c.hints.Skip = -1
	}
	if d := c.hints.Delimiter; d == `\t` || strings.EqualFold(d, "tab") || d == "" && c.hints.Format == "tsv" {
		c.hints.Delimiter = "\t"
	} else if d != "" && (utf8.RuneCountInString(d) != 1 || strings.ContainsAny(d, "\r\n"+c.hints.Quote)) {
		return c, source.Bad("csv.delimiter", "%.20q is not one character other than a quote or a line break", d)
	}
	if strings.TrimSpace(p["columns"]) != "" {
		if c.declared, err = textvalue.Columns(p["columns"]); err != nil {
			return c, source.Bad("columns", "%w", err)
		}
	}
	if p["encoding"] != "" {
		if c.encoding, err = htmlindex.Get(strings.Replace(strings.ToLower(p["encoding"]), "latin-", "latin", 1)); err != nil || c.encoding == encoding.Replacement {
			return c, source.Bad("encoding", "%.40q is not a known encoding, such as utf-8, utf-16le, windows-1252, iso-8859-2 or shift_jis", p["encoding"])
		}
	}
	if zone := p["time.zone"]; zone != "UTC" && zone != "" {
		if c.rules.Zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
			return c, source.Bad("time.zone", "%.60q is not the name of a zone, such as UTC or America/New_York", zone)
		}
	}
	if c.path != standardInput {
		c.path = filepath.Clean(c.path)
	} else if c.watch > 0 {
		return c, source.Bad("watch", "standard input is read once, to its end, and cannot be watched")
	}
	return c, nil
}

func words(list string) []string {
	parts := strings.Split(list, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return slices.DeleteFunc(parts, func(word string) bool { return word == "" })
}

var formatsByEnding = map[string]string{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "json", ".ndjson": "json", "": ""}

// formatOf returns what a file's ending says, which is nothing if it has none.
func formatOf(path string) (format string, known bool) {
	format, known = formatsByEnding[filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))]
	return format, known
}

// writtenByFS matches the names of the fs connector's files. In those every line is a row, numbers
// have a point, bytes are in base64 and jsonb is a string.
var writtenByFS = regexp.MustCompile(`/\d{20}_[0-9a-f]+_\d{6,}\.(csv|json)(\.gz)?$`)
