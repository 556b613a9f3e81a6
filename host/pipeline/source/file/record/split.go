package record

import (
	"bytes"
	"errors"
	"fmt"
)

// Dialect says how text is cut. The zero value makes each line a record of one cell.
type Dialect struct {
	Delimiter string `json:"delimiter,omitempty"`
	// Quote is one byte, or empty if cells are never quoted.
	Quote string `json:"quote,omitempty"`
	// Spaced says that a space after a delimiter belongs to the delimiter.
	Spaced bool `json:"spaced,omitempty"`
}

// Cell is one value, without its quotes.
type Cell struct {
	Text   []byte
	Quoted bool
}

// Record is one line, or several if a quoted cell has line breaks.
type Record struct {
	// Raw is the record as it was written, without the line break that ends it.
	Raw   []byte
	Cells []Cell
	// Line is where it starts, from 1.
	Line int64
	// Fault says why the cells cannot be trusted. The record's end is known all the same.
	Fault error
}

// Empty reports whether the record has nothing but delimiters and blanks.
func (r *Record) Empty() bool {
	for _, cell := range r.Cells {
		if cell.Quoted || len(bytes.TrimSpace(cell.Text)) > 0 {
			return false
		}
	}
	return r.Fault == nil
}

// ending is how a record ends.
type ending uint8

const (
	atBreak ending = iota
	atEnd
	inQuotes
)

var (
	errAfterQuote = errors.New(`text follows a closing quote; a quote inside a quoted cell is written twice, and if quotes are plain text here, set source property "csv.quote" to none`)
	errCells      = fmt.Errorf("it has more than %d cells, which is the limit", MaxCells)
)

// splitter stands in for encoding/csv, which cannot tell "" from an empty cell, takes no lone CR as a
// line break, and turns CRLF inside a cell into LF.
type splitter struct {
	Dialect
	stops     [256]bool
	unescaped []byte
}

func newSplitter(d Dialect) *splitter {
	s := &splitter{Dialect: d}
	if s.stops['\n'], s.stops['\r'] = true, true; d.Delimiter != "" {
		s.stops[d.Delimiter[0]] = true
	}
	return s
}

// split reads the record at the start of text. Its size counts one byte of the line break, and breaks is
// the number of those inside it.
func (s *splitter) split(text []byte, r *Record) (size, breaks int, end ending) {
	r.Cells, r.Fault, s.unescaped = r.Cells[:0], nil, s.unescaped[:0]
	for i := 0; ; {
		var cell Cell
		if s.Quote != "" && i < len(text) && text[i] == s.Quote[0] {
			inside, n := s.quoted(text[i:])
			if n < 0 {
				r.Raw = text
				return len(text), breaks, inQuotes
			}
			cell, i, breaks = Cell{inside, true}, i+n, breaks+CountBreaks(inside)
		}
		from := i
		i = s.stop(text, i)
		if !cell.Quoted {
			cell.Text = text[from:i]
		} else if i > from && len(bytes.TrimLeft(text[from:i], " ")) > 0 {
			r.Fault = errAfterQuote
		}
		if len(r.Cells) < MaxCells {
			r.Cells = append(r.Cells, cell)
		} else {
			r.Fault = errCells
		}
		if i == len(text) {
			r.Raw = text
			return i, breaks, atEnd
		} else if text[i] == '\n' || text[i] == '\r' {
			r.Raw = text[:i]
			return i + 1, breaks, atBreak
		}
		if i += len(s.Delimiter); s.Spaced && i < len(text) && text[i] == ' ' {
			i++
		}
	}
}

// stop returns where the next delimiter or line break is, from i on.
func (s *splitter) stop(text []byte, i int) int {
	for ; i < len(text); i++ {
		if c := text[i]; s.stops[c] && (c < 0x80 || bytes.HasPrefix(text[i:], []byte(s.Delimiter))) {
			break
		}
	}
	return i
}

// quoted returns what the quotes at the start of text hold, and their size, or -1 if they do not close.
func (s *splitter) quoted(text []byte) (inside []byte, size int) {
	quote, start := text[0], len(s.unescaped)
	for from := 1; ; from = size + 1 {
		n := bytes.IndexByte(text[from:], quote)
		if n < 0 {
			return nil, -1
		}
		switch size = from + n + 1; {
		case size < len(text) && text[size] == quote:
			s.unescaped = append(s.unescaped, text[from:size]...)
		case from == 1:
			return text[1 : size-1], size
		default:
			s.unescaped = append(s.unescaped, text[from:size-1]...)
			return s.unescaped[start:], size
		}
	}
}

// CountBreaks counts LF, CRLF and lone CR.
func CountBreaks(text []byte) (n int) {
	for i, c := range text {
		if c == '\r' || c == '\n' && (i == 0 || text[i-1] != '\r') {
			n++
		}
	}
	return n
}

// Sampled is a record of a file's head, and the offsets at which it starts and ends.
type Sampled struct {
	Record
	Start, End int
}

// Sample returns up to limit records of head, from an offset on, not yet decoded. Their lines count
// from the start of head. Unless head is whole, a last record without a line break is left out.
func Sample(head []byte, from int, whole bool, d Dialect, limit int) (records []Sampled) {
	line := int64(CountBreaks(head[:from]))
	s := newSplitter(d)
	for len(records) < limit {
		if from > 0 && from < len(head) && head[from-1] == '\r' && head[from] == '\n' {
			from++
		}
		r := Sampled{Record: Record{Line: line + 1}, Start: from}
		s.unescaped = nil
		size, breaks, end := s.split(head[from:], &r.Record)
		if size == 0 || end != atBreak && !whole {
			break
		} else if end == inQuotes {
			r.Fault = errOpenQuote
		}
		from, line = from+size, line+int64(breaks)+1
		r.End = from
		records = append(records, r)
	}
	return records
}
