package layout

import (
	"bytes"
	"slices"

	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

// maxTitles bounds the lines that may be passed over without a property that says so.
const maxTitles = 12

// table is a sample as one dialect cuts it.
type table struct {
	record.Dialect
	// header is the first row if the file has no header.
	header record.Sampled
	rows   []record.Sampled
	titles int
	// score is higher for the likelier dialect.
	score []int
}

func blank(c record.Cell) bool { return len(bytes.TrimSpace(c.Text)) == 0 }

func count(cells []record.Cell, test func(record.Cell) bool) (n int) {
	for _, c := range cells {
		if test(c) {
			n++
		}
	}
	return n
}

func filled(r record.Sampled) int { return len(r.Cells) - count(r.Cells, blank) }

func typed(r record.Sampled) bool {
	return slices.ContainsFunc(r.Cells, func(c record.Cell) bool { return cell.LooksTyped(c.Text) })
}

func (h Hints) known(r record.Sampled) int {
	return count(r.Cells, func(c record.Cell) bool { return h.Known(string(c.Text)) })
}

// findHeader returns nil if all records are empty.
func findHeader(sample []record.Sampled, dialect record.Dialect, hints Hints) *table {
	records := slices.DeleteFunc(sample, func(r record.Sampled) bool { return r.Fault == nil && filled(r) == 0 })
	if len(records) == 0 {
		return nil
	}
	t := &table{Dialect: dialect}
	if hints.Skip < 0 && hints.Header != "false" {
		t.titles = countTitles(records, hints)
	}
	t.header, t.rows = records[t.titles], records[t.titles+1:]
	t.score = []int{hints.known(t.header), 0, 0}
	if width := len(t.header.Cells); width > 1 {
		t.score[1], t.score[2] = 1, -t.titles
		for _, r := range records[t.titles:] {
			if len(r.Cells) == width && r.Fault == nil {
				t.score[1]++
			}
		}
	}
	return t
}

// countTitles returns how many records lie above the header. A row must never be taken for a title, so
// where there is doubt it is none, and the rows then fail to fit the first line.
func countTitles(records []record.Sampled, hints Hints) int {
	weights, width := map[int]int{}, 0
	for _, r := range records {
		if weights[len(r.Cells)] += len(r.Cells); weights[len(r.Cells)] > weights[width] {
			width = len(r.Cells)
		}
	}
	for i, r := range records[:min(len(records), maxTitles+1)] {
		known := hints.known(r)
		if 2*known > filled(r) && (i == 0 || len(r.Cells) == width) {
			return i
		} else if len(r.Cells) != width || r.Fault != nil || !covers(r, records[i+1:]) || comment(r) && i+1 < len(records) && filled(r) == 1 {
			continue
		}
		above := records[:i]
		if i == 0 || typed(r) {
			return 0
		}
		apart := r.Line > above[i-1].Line+1+int64(record.CountBreaks(above[i-1].Raw))
		comments := !slices.ContainsFunc(above, func(r record.Sampled) bool { return !comment(r) })
		sparse := !slices.ContainsFunc(above, func(title record.Sampled) bool { return 2*filled(title) >= filled(r) })
		if comments || i+1 < len(records) && len(records[i+1].Cells) == width && (apart || sparse && typed(records[i+1])) {
			return i
		}
		return 0
	}
	return 0
}

func comment(r record.Sampled) bool { return bytes.HasPrefix(r.Raw, []byte("# ")) }

// covers reports whether a record has a name for each column, but perhaps the first, that has values below it.
func covers(header record.Sampled, rows []record.Sampled) bool {
	for i, name := range header.Cells {
		used := func(r record.Sampled) bool { return len(r.Cells) == len(header.Cells) && !blank(r.Cells[i]) }
		if i > 0 && blank(name) && slices.ContainsFunc(rows, used) {
			return false
		}
	}
	return true
}

// spaced reports whether a space follows each delimiter, in the header and in the first row.
func (t *table) spaced() bool {
	tight := func(c record.Cell) bool { return c.Quoted || len(c.Text) > 0 && c.Text[0] != ' ' }
	return filled(t.header) > 1 && !slices.ContainsFunc(t.header.Cells[1:], tight) &&
		(len(t.rows) == 0 || len(t.rows[0].Cells) < 2 || !tight(t.rows[0].Cells[1]))
}
