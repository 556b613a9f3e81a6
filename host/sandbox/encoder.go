package sandbox

import (
	"bytes"
	"fmt"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/rowstream"
)

const maxEncoders = 1024

// schemaWeight is about how many bytes an encoder takes for each byte of its request.
const schemaWeight = 8

// encoder is what a handle from encoder_open stands for.
type encoder struct {
	owner  *Instance
	stream *rowstream.Stream
	rows   *batch.Batch
	file   io.Writer
	// unread is the output of an encoder without a file, and taken how much of its first piece the
	// guest has read.
	unread [][]byte
	taken  int
	held   int64
}

// hold accounts for host memory. All of an instance's encoders together may hold as much as its own
// memory may.
func (e *encoder) hold(size int64) error {
	if e.owner.encoderBytes+size > e.owner.config.Limits.Memory {
		return e.owner.config.overMemory("the connector's encoders and their unread output take more than")
	}
	e.owner.meter.End(e.owner.meter.hold(size))
	e.held += size
	e.owner.encoderBytes += size
	return nil
}

func (e *encoder) release(size int64) {
	_ = e.owner.meter.hold(-size)
	e.held -= size
	e.owner.encoderBytes -= size
}

// Write takes the stream's output. A small batch can make a great deal of it, so this is also where
// an instance is slowed, or leaves encoder_write when it is stopped.
func (e *encoder) Write(p []byte) (int, error) {
	e.owner.meter.pace()
	if e.file != nil {
		return e.file.Write(p)
	}
	if err := e.hold(int64(len(p))); err != nil {
		return 0, err
	}
	if last := len(e.unread) - 1; last >= 0 && len(e.unread[last]) < 4<<10 { // or tiny pieces would outweigh their bytes
		e.unread[last] = append(e.unread[last], p...)
	} else {
		e.unread = append(e.unread, bytes.Clone(p))
	}
	return len(p), nil
}

func (e *encoder) read(p []byte) (n int) {
	for n < len(p) && len(e.unread) > 0 {
		copied := copy(p[n:], e.unread[0][e.taken:])
		n += copied
		if e.taken += copied; e.taken == len(e.unread[0]) {
			e.release(int64(e.taken))
			e.unread[0], e.unread, e.taken = nil, e.unread[1:], 0
		}
	}
	return n
}

func (i *Instance) encoderOpen(m engine.Memory, a []uint64) (int64, error) {
	var request abi.Encoder
	if err := readMessage(m, a[0], a[1], &request); err != nil {
		return 0, err
	}
	if len(i.encoders) == maxEncoders {
		return 0, abi.Errorf(abi.Exhausted, "the connector has %d encoders open, which is the limit", maxEncoders)
	}
	err := request.Schema.Validate()
	if err != nil {
		return 0, err
	}
	e := &encoder{owner: i, rows: batch.New(&request.Schema)}
	if request.FD != 0 {
		if e.file, err = i.system.FileWriter(request.FD); err != nil {
			return 0, err
		}
	}
	if e.stream, err = rowstream.New(e, &request); err != nil {
		return 0, err
	}
	if err := e.hold(schemaWeight * int64(a[1])); err != nil {
		return 0, err
	}
	handle := int32(1)
	for i.encoders[handle] != nil {
		handle++
	}
	i.encoders[handle] = e
	return int64(handle), nil
}

func (i *Instance) encoder(handle uint64) (*encoder, error) {
	if e := i.encoders[int32(handle)]; e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("%d is not an open encoder", int32(handle))
}

func (i *Instance) encoderWrite(m engine.Memory, a []uint64) (int64, error) {
	e, err := i.encoder(a[0])
	if err != nil {
		return 0, err
	}
	from, to := int(a[3]), int(a[4])
	if err := loadRows(e.rows, m, a[1], a[2], from, to); err != nil {
		return 0, err
	}
	taken, err := e.stream.Encode(e.rows, from, to)
	return int64(taken), err
}

// loadRows makes rows a view of a batch in guest memory, of which from..to are safe to read until
// the import returns.
func loadRows(rows *batch.Batch, m engine.Memory, at, size uint64, from, to int) error {
	if at%8 != 0 || size > batch.MaxSize {
		return fmt.Errorf("a batch must start at a multiple of 8 and have at most %d bytes", batch.MaxSize)
	}
	if err := rows.Load(m.Bytes(at, size)); err != nil {
		return err
	}
	return rows.Verify(from, to)
}

func (i *Instance) encoderSize(_ engine.Memory, a []uint64) (int64, error) {
	e, err := i.encoder(a[0])
	if err != nil {
		return 0, err
	}
	return e.stream.Size(), nil
}

func (i *Instance) encoderRead(m engine.Memory, a []uint64) (int64, error) {
	e, err := i.encoder(a[0])
	if err != nil {
		return 0, err
	}
	return int64(e.read(m.Bytes(a[1], a[2]))), nil
}

func (i *Instance) encoderClose(_ engine.Memory, a []uint64) (int64, error) {
	e, err := i.encoder(a[0])
	if err != nil {
		return 0, err
	}
	e.release(e.held)
	delete(i.encoders, int32(a[0]))
	return 0, nil
}
