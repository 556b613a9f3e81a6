package sdk

import (
	"errors"
	"fmt"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Encoder writes rows as JSON, CSV, plain text or Parquet. The host does the work, at native speed, and
// writes straight to the destination if that is an *os.File.
type Encoder struct {
	impl   encoder
	closed bool
}

// Encode writes one whole batch to w.
func Encode(w io.Writer, rows *batch.Batch, options encode.Options) error {
	e, err := NewEncoder(w, rows.Schema(), options, 0)
	if err != nil {
		return err
	}
	_, err = e.Encode(rows, 0, rows.Len())
	return errors.Join(err, e.Close())
}

// NewEncoder returns an encoder that writes rows of the schema to w. If maxBytes is above 0, it
// takes no more rows once its output has reached that size.
func NewEncoder(w io.Writer, schema *batch.Schema, options encode.Options, maxBytes int64) (*Encoder, error) {
	return openEncoder(w, abi.Encoder{Options: options, Schema: *schema, MaxBytes: maxBytes})
}

var errClosed = errors.New("the encoder is closed")

func openEncoder(w io.Writer, request abi.Encoder) (*Encoder, error) {
	e := &Encoder{}
	if err := e.impl.open(w, request); err != nil {
		return nil, err
	}
	return e, nil
}

// Encode writes the rows from..to and returns how many it took, which is fewer only at maxBytes.
// When it returns, w has received them whole, unless they wait for the end of a Parquet row group.
func (e *Encoder) Encode(rows *batch.Batch, from, to int) (int, error) {
	if e.closed {
		return 0, errClosed
	}
	if from < 0 || from > to || to > rows.Len() {
		return 0, fmt.Errorf("rows %d to %d are outside the batch of %d", from, to, rows.Len())
	}
	return e.impl.encode(rows, from, to)
}

// Size returns the number of bytes written so far, with an estimate of an open Parquet row group.
func (e *Encoder) Size() int64 { return e.impl.size() }

// Finish ends the output, describes it and closes the encoder. The metadata goes into the footer of a
// Parquet file. The other formats are whole without this call.
func (e *Encoder) Finish(metadata map[string]string) (abi.Written, error) {
	if e.closed {
		return abi.Written{}, errClosed
	}
	written, err := e.impl.finish(metadata)
	return written, errors.Join(err, e.Close())
}

// Close frees the encoder. It does not close w.
func (e *Encoder) Close() error {
	if e.closed {
		return nil
	}
	e.closed = true
	return e.impl.close()
}
