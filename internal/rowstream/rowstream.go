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
	"github.com/sinkhost/sinkhost/internal/rowsize"
)

// pieceSize is large enough to make system calls cheap and small enough to stay in the CPU's cache.
const pieceSize = 256 << 10

var pieces = sync.Pool{New: func() any { return new([]byte) }}

// Stream encodes rows of one schema.
type Stream struct {
	w        io.Writer
	encoder  *encode.Encoder
	maxBytes int64
	size     int64
	started  bool
}

// New returns a stream into w. The request's schema must be valid.
func New(w io.Writer, request *abi.Encoder) (*Stream, error) {
	encoder, err := encode.New(&request.Schema, request.Options)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return &Stream{w: w, encoder: encoder, maxBytes: request.MaxBytes}, nil
}

// Encode writes the rows from..to, the very first after the format's header, and returns how many
// it took.
func (s *Stream) Encode(rows *batch.Batch, from, to int) (int, error) {
	if row, column, found := rowsize.Heavy(rows, from, to); found {
		reason := fmt.Sprintf("its nested values would take more than %d MiB as text, which is the limit", rowsize.Limit>>20)
		return 0, badrow.Row{Row: rows.Row(row), Column: column, Reason: reason}.Err()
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
	return row - from, s.write(piece)
}

func (s *Stream) write(piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	n, err := s.w.Write(piece)
	s.size += int64(n)
	return err
}

// Size returns the number of bytes written.
func (s *Stream) Size() int64 { return s.size }
