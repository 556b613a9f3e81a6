package sdk

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// NewParquetEncoder returns an encoder that writes rows of the schema to w as one Parquet file, which is
// whole after Finish. It stores every row that it is given, whatever the op. A value that the layout
// cannot hold fails Encode and spoils the file, so pass rows through a Sieve first.
//
// The host holds up to a row group and 8 MiB for each open encoder.
func NewParquetEncoder(w io.Writer, schema *batch.Schema, layout abi.Parquet, maxBytes int64) (*Encoder, error) {
	return openEncoder(w, abi.Encoder{Options: encode.Options{Format: abi.ParquetFormat}, Parquet: layout, Schema: *schema, MaxBytes: maxBytes})
}

// Sieve finds the rows that a Parquet layout cannot hold. Unless the layout has an op field, only the key
// of a row that is removed must fit.
type Sieve struct {
	encoder *Encoder
	kept    *batch.Builder
}

// NewSieve fails as NewParquetEncoder would, if the layout does not suit the schema.
func NewSieve(schema *batch.Schema, layout abi.Parquet) (*Sieve, error) {
	e, err := NewParquetEncoder(io.Discard, schema, layout, 0)
	if err != nil {
		return nil, err
	}
	return &Sieve{encoder: e, kept: batch.NewBuilder(schema)}, nil
}

// Sift passes each row that does not fit to Reject, and returns the others, which are valid until the
// next call and may be none. The old half of an update that keeps its key goes with a rejected new half.
func (s *Sieve) Sift(ctx context.Context, rows *batch.Batch) (*batch.Batch, error) {
	s.kept.Truncate(0)
	s.kept.SetBucket(rows.Bucket())
	// The rows from kept on are yet to be copied. Looking only a short way ahead keeps many bad rows from
	// taking quadratic time.
	kept := 0
	for from, ahead := 0, rows.Len(); from < rows.Len(); {
		to := min(from+ahead, rows.Len())
		bad, why, err := s.encoder.impl.check(rows, from, to)
		if err != nil {
			return nil, err
		} else if bad == to {
			from, ahead = to, 4*ahead
			continue
		}
		if err := Reject(ctx, rows.Row(bad), why.Column, errors.New(why.Reason)); err != nil {
			return nil, err
		}
		end := bad
		if bad > kept && keepsKey(rows.Row(bad-1), rows.Row(bad)) {
			end--
		}
		s.kept.AppendRows(rows, kept, end)
		kept, from, ahead = bad+1, bad+1, 16
	}
	if kept == 0 {
		return rows, nil
	}
	s.kept.AppendRows(rows, kept, rows.Len())
	return s.kept.Batch(), nil
}

func keepsKey(old, changed batch.Row) bool {
	return old.Op() == batch.UpdateDelete && changed.Op() == batch.UpdateInsert && bytes.Equal(old.AppendKey(nil), changed.AppendKey(nil))
}

// Close frees the sieve.
func (s *Sieve) Close() error { return s.encoder.Close() }

// ParquetReader reads a Parquet file as batches of inserts. The host does the work, and holds one row
// group's share of the columns at a time.
type ParquetReader struct {
	impl   decoder
	file   io.ReaderAt
	rows   *batch.Batch
	closed bool
}

// NewParquetReader reads the schema's columns of a file of that size; see abi.Decoder. It asks file for
// few and large pieces.
func NewParquetReader(file io.ReaderAt, size int64, schema *batch.Schema) (*ParquetReader, error) {
	r := &ParquetReader{file: file, rows: batch.New(schema)}
	if err := r.impl.open(abi.Decoder{Format: abi.ParquetFormat, Size: size, Schema: *schema}); err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns the next rows, which are valid until the call after, or io.EOF.
func (r *ParquetReader) Next() (*batch.Batch, error) {
	for !r.closed {
		laidOut, wanted, err := r.impl.next()
		switch {
		case err != nil:
			return nil, err
		case laidOut != nil:
			return r.rows, r.rows.Load(laidOut)
		case wanted.Length == 0:
			return nil, io.EOF
		}
		if err := r.feed(wanted); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the reader is closed")
}

func (r *ParquetReader) feed(wanted abi.Wanted) error {
	source, piece := io.NewSectionReader(r.file, wanted.Offset, wanted.Length), make([]byte, min(wanted.Length, 8<<20))
	for left := wanted.Length; left > 0; left -= int64(len(piece)) {
		piece = piece[:min(left, int64(len(piece)))]
		if _, err := io.ReadFull(source, piece); errors.Is(err, io.EOF) { // which must not pass for the end of the rows
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if err := r.impl.feed(piece); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the reader. It does not close the file.
func (r *ParquetReader) Close() error {
	if r.closed {
		return nil
	}
	r.closed = true
	return r.impl.close()
}
