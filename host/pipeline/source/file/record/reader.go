// Package record cuts a file into records, and says where each starts in a way that holds after a
// restart. Offsets count the file's text: what is left after gzip and, for an encoding that does not
// keep ASCII bytes to itself, after decoding.
package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// The limits of a record.
const (
	MaxSize  = 16 << 20
	MaxCells = 16384
)

const (
	bufferSize = 256 << 10
	// tailSize is how much of the text before a Bookmark is compared in place of all of it.
	tailSize = 4 << 10
)

var (
	// ErrUnfinished is the end of a file that stops inside a record and may yet be written on.
	ErrUnfinished = errors.New("the last record is unfinished")
	// ErrChanged says that the text before a position is not what was read.
	ErrChanged = errors.New("the part that was loaded has changed")
	// ErrShorter says that the text ends before a position.
	ErrShorter = errors.New("it is shorter than the part that was loaded")
	// ErrContinued says that a last line without a line break was read, and has grown since.
	ErrContinued = errors.New("its last line had no line break when it was loaded and has been continued since, so that row was loaded incomplete")

	errOpenQuote = errors.New(`a quote opens and never closes; mend it, or if quotes are plain text here, set source property "csv.quote" to none`)
)

// Position lies between two records.
type Position struct {
	Offset int64 `json:"offset"`
	// Lines counts the lines before it.
	Lines int64 `json:"lines,omitempty"`
	// Hash is the XXH64 of the text before it.
	Hash string `json:"hash,omitempty"`
	// Guess is the encoding that the text before it has shown.
	Guess string `json:"encoding,omitempty"`
}

// Bookmark lets a later Reader of the same file go to a position without reading all before it.
type Bookmark struct {
	offset int64
	digest xxhash.Digest
	tail   uint64
}

// Options configure a Reader.
type Options struct {
	// Encoding is nil if it is not known. A byte-order mark overrides it.
	Encoding encoding.Encoding
	// Final reports whether the file's end is there to stay.
	Final func() bool
	// Reserve is told the size of the buffer before that grows.
	Reserve func(size int) error
}

// Reader reads a file's records in order.
type Reader struct {
	options Options
	file    *io.SectionReader
	src     io.Reader
	// wrapped says that offsets are not those of the file.
	wrapped, transcoded, guessing bool
	charmap                       *charmap.Charmap
	guess                         string

	// buffer starts at the offset base. Its bytes before hashed are in digest, and those before start
	// are consumed. The record that Next last returned takes size bytes and lines lines from there.
	buffer              []byte
	base                int64
	hashed, start, size int
	line, lines         int64
	digest              xxhash.Digest
	// last is the byte before start.
	last byte
	// end is set once src has no more: to io.EOF, or to what cut it short.
	end error

	splitter *splitter
	record   Record
}

// NewReader reads size bytes of a file, which may be compressed. Each line is a record until Use.
func NewReader(file io.ReaderAt, size int64, options Options) (*Reader, error) {
	r := &Reader{options: options, file: io.NewSectionReader(file, 0, size), last: '\n', splitter: newSplitter(Dialect{})}
	r.buffer = make([]byte, 0, min(size+512, bufferSize))
	r.digest.Reset()
	return r, r.unwrap(options.Encoding)
}

// Use sets the dialect of the records that follow.
func (r *Reader) Use(d Dialect) { r.splitter = newSplitter(d) }

// fill drops what is consumed and reads more.
func (r *Reader) fill() error {
	r.hash()
	rest := r.buffer[r.start:]
	if size := cap(r.buffer); len(rest) > size/2 || size < bufferSize && r.base > 0 {
		size = min(4*size, 2*MaxSize)
		if err := r.options.Reserve(size); err != nil {
			return err
		}
		r.buffer = make([]byte, 0, size)
	}
	r.buffer = append(r.buffer[:0], rest...)
	r.base, r.hashed, r.start = r.base+int64(r.start), 0, 0
	for r.end == nil && len(r.buffer) < cap(r.buffer) {
		var n int
		n, r.end = r.src.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		r.buffer = r.buffer[:len(r.buffer)+n]
	}
	return nil
}

func (r *Reader) hash() {
	_, _ = r.digest.Write(r.buffer[r.hashed:r.start])
	r.hashed = r.start
}

func (r *Reader) consume(n int) {
	if r.start += n; n > 0 {
		r.last = r.buffer[r.start-1]
	}
}

// Head returns a copy of the first n bytes of the text, or of all if it is whole. Nothing may have been
// read yet, and n is at most MaxSize.
func (r *Reader) Head(n int) (head []byte, whole bool, err error) {
	for len(r.buffer) <= n && r.end == nil {
		if err := r.fill(); err != nil {
			return nil, false, err
		}
	}
	if len(r.buffer) <= n && !errors.Is(r.end, io.EOF) {
		return nil, false, r.explain(r.end)
	}
	return bytes.Clone(r.buffer[:min(n, len(r.buffer))]), len(r.buffer) <= n, nil
}

// Resume goes forward to a position, and checks the text before it if the position has a hash. With a
// bookmark of that position, only the last of that text may be checked.
func (r *Reader) Resume(ctx context.Context, to Position, mark *Bookmark) error {
	if mark != nil && mark.offset == to.Offset && !r.wrapped {
		if tail, err := r.tail(to.Offset); err == nil && xxhash.Sum64(tail) == mark.tail {
			_, _ = r.file.Seek(to.Offset, io.SeekStart)
			r.src, r.end, r.buffer, r.base, r.digest, r.last = r.file, nil, r.buffer[:0], to.Offset, mark.digest, tail[len(tail)-1]
		}
	}
	for r.base+int64(len(r.buffer)) < to.Offset {
		if errors.Is(r.end, io.EOF) {
			return ErrShorter
		} else if r.end != nil {
			return r.explain(r.end)
		} else if err := ctx.Err(); err != nil {
			return err
		}
		r.consume(len(r.buffer) - r.start)
		if err := r.fill(); err != nil {
			return err
		}
	}
	r.consume(int(to.Offset-r.base) - r.start)
	if r.line = to.Lines; to.Guess != "" {
		r.guess = to.Guess
	}
	if to.Hash != "" && r.Position().Hash != to.Hash {
		return ErrChanged
	}
	if (to.Hash == "" || to.Lines == 0) && r.last != '\r' { // no row was read, so no line can have been continued
		r.last = '\n'
	}
	return nil
}

func (r *Reader) tail(offset int64) ([]byte, error) {
	tail := make([]byte, min(offset, tailSize))
	_, err := r.file.ReadAt(tail, offset-int64(len(tail)))
	return tail, err
}

// Offset is that of Position.
func (r *Reader) Offset() int64 { return r.base + int64(r.start) }

// Position is the one before the record that Next last returned, or after all records once Next has failed.
func (r *Reader) Position() Position {
	r.hash()
	return Position{Offset: r.Offset(), Lines: r.line, Hash: strconv.FormatUint(r.digest.Sum64(), 16), Guess: r.guess}
}

// Bookmark returns one for Position, or nil where reading all again costs little or cannot be avoided.
func (r *Reader) Bookmark() *Bookmark {
	if r.wrapped || r.Offset() < MaxSize {
		return nil
	}
	tail, err := r.tail(r.Offset())
	if r.hash(); err != nil {
		return nil
	}
	return &Bookmark{r.Offset(), r.digest, xxhash.Sum64(tail)}
}

// Consumed returns about how many of the file's own bytes lie before Position.
func (r *Reader) Consumed() int64 {
	if !r.wrapped || r.Offset() == 0 {
		return r.Offset()
	}
	read, _ := r.file.Seek(0, io.SeekCurrent)
	return int64(float64(read) * float64(r.Offset()) / float64(r.base+int64(len(r.buffer))))
}

// Next returns the next record, which is valid until the next call. After the last it returns io.EOF or
// ErrUnfinished.
func (r *Reader) Next() (*Record, error) {
	r.consume(r.size)
	r.line, r.size, r.lines = r.line+r.lines, 0, 0
	for {
		text := r.buffer[r.start:]
		if len(text) > 0 && r.last != '\n' && (r.last != '\r' || text[0] == '\n') {
			// This is the rest of a line break, or one that came after its line was read.
			if text[0] != '\n' && text[0] != '\r' {
				return nil, ErrContinued
			}
			r.consume(1)
			continue
		}
		size, breaks, end := r.splitter.split(text, &r.record)
		switch {
		case len(r.record.Raw) > MaxSize:
			return nil, fmt.Errorf("the record at line %d is above the limit of %d MiB; look there for a quote that never closes", r.line+1, MaxSize>>20)
		case end == atBreak:
		case r.end == nil:
			if err := r.fill(); err != nil {
				return nil, err
			}
			continue
		case !errors.Is(r.end, io.EOF):
			return nil, r.explain(r.end)
		case size == 0:
			return nil, io.EOF
		case !r.options.Final():
			return nil, ErrUnfinished
		case end == inQuotes:
			return nil, fmt.Errorf("line %d: %w", r.line+1, errOpenQuote)
		}
		r.size, r.lines, r.record.Line = size, int64(breaks)+1, r.line+1
		return &r.record, r.Decode(&r.record)
	}
}
