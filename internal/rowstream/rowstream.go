// Package rowstream is the encoder behind the ABI's encoder handles: it writes runs of rows to a
// destination, in bounded memory. The sandbox and natively built connectors share it.
package rowstream

import (
	"fmt"
	"io"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/parquetwrite"
	"github.com/sinkhost/sinkhost/internal/rowsize"
)

// pieceSize is large enough to make system calls cheap and small enough to stay in the CPU's cache.
const pieceSize = 256 << 10

var pieces = sync.Pool{New: func() any { return new([]byte) }}

// Stream encodes rows of one schema.
type Stream interface {
	// Encode writes the rows from..to, and returns how many it took.
	Encode(rows *batch.Batch, from, to int) (int, error)
	// Check returns the first of the rows from..to that Encode would refuse, and why, or else to.
	Check(rows *batch.Batch, from, to int) (int, abi.Rejection, error)
	// Size returns the number of bytes written, or about to be.
	Size() int64
	// Footprint is about the memory that the stream holds between calls, and Flush writes out what it can of that.
	Footprint() int64
	Flush() error
	// Finish ends the output. The metadata is for a format that has a place for it.
	Finish(metadata map[string]string) (abi.Written, error)
}

// New returns a stream into w. The request's schema must be valid. meter is as parquetwrite.Meter.
func New(w io.Writer, request *abi.Encoder, meter func(int64) error) (Stream, error) {
	if request.Format == abi.ParquetFormat {
		return parquetwrite.New(w, request, meter)
	}
	encoder, err := encode.New(&request.Schema, request.Options)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return &text{w: w, encoder: encoder, maxBytes: request.MaxBytes}, nil
}

// text is a Stream that holds nothing back.
type text struct {
	w        io.Writer
	encoder  *encode.Encoder
	maxBytes int64
	size     int64
	rows     int64
	started  bool
}

func (*text) Check(rows *batch.Batch, from, to int) (int, abi.Rejection, error) {
	row, column, found := rowsize.Heavy(rows, from, to)
	if !found {
		return to, abi.Rejection{}, nil
	}
	reason := fmt.Sprintf("its nested values would take more than %d MiB as text, which is the limit", rowsize.Limit>>20)
	return row, abi.Rejection{Column: column, Reason: reason}, nil
}

// Encode writes the very first row after the format's header.
func (s *text) Encode(rows *batch.Batch, from, to int) (int, error) {
	if row, why, _ := s.Check(rows, from, to); row < to {
		return 0, badrow.Row{Row: rows.Row(row), Column: why.Column, Reason: why.Reason}.Err()
	}
	held := pieces.Get().(*[]byte)
	piece, row := (*held)[:0], from
	defer func() {
		if *held = piece; cap(piece) <= 4*pieceSize {
			pieces.Put(held)
		}
	}()
	for ; row < to && (s.maxBytes <= 0 || s.size+int64(len(piece)) < s.maxBytes); row++ {
		if len(piece) >= pieceSize {
			if err := s.write(piece); err != nil {
				return 0, err
			}
			piece = piece[:0]
		}
		if !s.started {
			piece, s.started = s.encoder.AppendHeader(piece), true
		}
		piece = s.encoder.AppendRow(piece, rows, row)
	}
	s.rows += int64(row - from)
	return row - from, s.write(piece)
}

func (s *text) write(piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	n, err := s.w.Write(piece)
	s.size += int64(n)
	return err
}

func (s *text) Size() int64 { return s.size }

func (*text) Footprint() int64 { return 0 }

func (*text) Flush() error { return nil }

func (s *text) Finish(map[string]string) (abi.Written, error) {
	return abi.Written{Size: s.size, Rows: s.rows}, nil
}
