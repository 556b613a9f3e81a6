package sdk

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

type encoder struct {
	handle    int32
	w         io.Writer
	direct    bool // the host writes to w itself
	estimated bool // its size includes what the host holds back
	piece     []byte
	written   int64
}

func (e *encoder) open(w io.Writer, request abi.Encoder) (err error) {
	if file, ok := w.(*os.File); ok && file.Fd() > 2 {
		request.FD, e.direct = int(file.Fd()), true
	}
	e.w, e.estimated = w, request.Format == abi.ParquetFormat
	e.handle, err = callWith(request, hostEncoderOpen)
	return err
}

// layOut returns a batch that has the rows from..to at first and after.
func layOut(rows *batch.Batch, from, to int) (ptr *byte, size uint32, first int) {
	if rows != instance.rows && to-from < rows.Len() {
		// Laying out a whole built batch for each short run of its rows would be quadratic.
		run := batch.NewBuilder(rows.Schema())
		run.AppendRows(rows, from, to)
		rows, from = run.Batch(), 0
	}
	ptr, size = span(rows.Bytes())
	return ptr, size, from
}

func (e *encoder) encode(rows *batch.Batch, from, to int) (int, error) {
	ptr, size, first := layOut(rows, from, to)
	taken, err := call(func() int32 { return hostEncoderWrite(e.handle, ptr, size, uint32(first), uint32(first+to-from)) })
	if err != nil {
		return 0, err
	}
	return int(taken), e.collect()
}

// collect passes on the output of the last import.
func (e *encoder) collect() error {
	before := e.written
	switch e.written = hostEncoderSize(e.handle); {
	case e.direct:
		return nil
	case e.estimated:
		return e.drain()
	}
	return e.fetch(e.written - before)
}

func (e *encoder) check(rows *batch.Batch, from, to int) (row int, why abi.Rejection, err error) {
	ptr, size, first := layOut(rows, from, to)
	var result []byte
	fitting, err := call(func() int32 {
		n := hostEncoderCheck(e.handle, ptr, size, uint32(first), uint32(first+to-from))
		if n >= 0 && int(n) < to-from {
			result = fetchResult()
		}
		return n
	})
	if result != nil {
		err = json.Unmarshal(result, &why)
	}
	return from + int(fitting), why, err
}

func (e *encoder) finish(metadata map[string]string) (written abi.Written, err error) {
	var result []byte
	_, err = callWith(abi.Finish{Metadata: metadata}, func(ptr *byte, size uint32) int32 {
		n := hostEncoderFinish(e.handle, ptr, size)
		result = fetchResult()
		return n
	})
	if err == nil {
		err = e.collect()
	}
	if err == nil {
		err = json.Unmarshal(result, &written)
	}
	return written, err
}

var pieces = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// drain is fetch for output of unknown size.
func (e *encoder) drain() error {
	piece := pieces.Get().(*[256 << 10]byte)
	defer pieces.Put(piece)
	for {
		n, err := call(func() int32 { return hostEncoderRead(e.handle, &piece[0], uint32(len(piece))) })
		if err != nil || n == 0 {
			return err
		}
		if _, err := e.w.Write(piece[:n]); err != nil {
			return err
		}
	}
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
