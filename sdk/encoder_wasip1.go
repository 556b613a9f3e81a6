package sdk

import (
	"bytes"
	"io"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

type encoder struct {
	handle  int32
	w       io.Writer
	direct  bool // the host writes to w itself
	piece   []byte
	written int64
}

func (e *encoder) open(w io.Writer, request abi.Encoder) (err error) {
	if file, ok := w.(*os.File); ok && file.Fd() > 2 {
		request.FD, e.direct = int(file.Fd()), true
	}
	e.w = w
	e.handle, err = callWith(request, hostEncoderOpen)
	return err
}

func (e *encoder) encode(rows *batch.Batch, from, to int) (int, error) {
	if rows != instance.rows && to-from < rows.Len() {
		// Laying out a whole built batch for each short run of its rows would be quadratic.
		run := batch.NewBuilder(rows.Schema())
		run.AppendRows(rows, from, to)
		rows, from, to = run.Batch(), 0, to-from
	}
	ptr, size := span(rows.Bytes())
	taken, err := call(func() int32 { return hostEncoderWrite(e.handle, ptr, size, uint32(from), uint32(to)) })
	if err != nil {
		return 0, err
	}
	before := e.written
	e.written = hostEncoderSize(e.handle)
	if !e.direct {
		err = e.fetch(e.written - before)
	}
	return int(taken), err
}

func (e *encoder) fetch(pending int64) error {
	buffer, inPlace := e.w.(*bytes.Buffer)
	if want := int(min(pending, 256<<10)); inPlace {
		buffer.Grow(int(pending))
		e.piece = buffer.AvailableBuffer()[:pending]
	} else if len(e.piece) < want {
		e.piece = make([]byte, want)
	}
	for pending > 0 {
		n, err := call(func() int32 { return hostEncoderRead(e.handle, &e.piece[0], uint32(len(e.piece))) })
		if err != nil {
			return err
		}
		if _, err := e.w.Write(e.piece[:n]); err != nil {
			return err
		}
		pending -= int64(n)
	}
	return nil
}

func (e *encoder) size() int64 { return e.written }

func (e *encoder) close() error {
	_, err := call(func() int32 { return hostEncoderClose(e.handle) })
	return err
}
