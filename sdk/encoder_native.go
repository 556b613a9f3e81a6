//go:build !wasip1

package sdk

import (
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/rowstream"
)

func unmetered(int64) error { return nil }

type encoder struct {
	stream rowstream.Stream
}

func (e *encoder) open(w io.Writer, request abi.Encoder) (err error) {
	e.stream, err = rowstream.New(w, &request, unmetered)
	return err
}

func (e *encoder) encode(rows *batch.Batch, from, to int) (int, error) {
	return e.stream.Encode(rows, from, to)
}

func (e *encoder) check(rows *batch.Batch, from, to int) (int, abi.Rejection, error) {
	return e.stream.Check(rows, from, to)
}

func (e *encoder) finish(metadata map[string]string) (abi.Written, error) {
	return e.stream.Finish(metadata)
}

func (e *encoder) size() int64 { return e.stream.Size() }

func (e *encoder) close() error { return nil }
