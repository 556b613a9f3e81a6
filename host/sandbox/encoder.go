package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/rowstream"
)

// encoder is what a handle from encoder_open stands for.
type encoder struct {
	share
	stream rowstream.Stream
	rows   *batch.Batch
	file   io.Writer
	// unread is the output of an encoder without a file, and taken how much of its first piece the
	// guest has read.
	unread [][]byte
	taken  int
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
	err := mayOpen(len(i.encoders), "encoders", &request.Schema)
	if err != nil {
		return 0, err
	}
	e := &encoder{share: share{owner: i}, rows: batch.New(&request.Schema)}
	if request.FD != 0 {
		if e.file, err = i.system.FileWriter(request.FD); err != nil {
			return 0, err
		}
	}
	if e.stream, err = rowstream.New(e, &request, e.work); err == nil {
		err = e.hold(schemaWeight * int64(a[1]))
	}
	if err != nil {
		e.release(e.held)
		return 0, err
	}
	return i.encoders.add(e), nil
}

func (i *Instance) encoder(handle uint64) (*encoder, error) { return i.encoders.get(handle, "encoder") }

// encoderWithRows reads the arguments handle, batch, size, from and to.
func (i *Instance) encoderWithRows(m engine.Memory, a []uint64) (e *encoder, from, to int, err error) {
	if e, err = i.encoder(a[0]); err != nil {
		return nil, 0, 0, err
	}
	from, to = int(a[3]), int(a[4])
	return e, from, to, loadRows(e.rows, m, a[1], a[2], from, to)
}

func (i *Instance) encoderWrite(m engine.Memory, a []uint64) (int64, error) {
	e, from, to, err := i.encoderWithRows(m, a)
	if err != nil {
		return 0, err
	}
	taken, err := e.stream.Encode(e.rows, from, to)
	if err == nil && i.codecBytes > i.config.Limits.Memory/2 { // many files are open, so their row groups must be smaller
		err = e.stream.Flush()
	}
	return int64(taken), e.settle(err)
}

// settle ends an import in which the stream has worked.
func (e *encoder) settle(err error) error { return cmp.Or(err, e.work(e.stream.Footprint())) }

func (i *Instance) encoderCheck(m engine.Memory, a []uint64) (int64, error) {
	e, from, to, err := i.encoderWithRows(m, a)
	if err != nil {
		return 0, err
	}
	row, why, err := e.stream.Check(e.rows, from, to)
	if err == nil && row < to {
		i.current.result, err = json.Marshal(why)
	}
	return int64(row - from), e.settle(err)
}

func (i *Instance) encoderFinish(m engine.Memory, a []uint64) (int64, error) {
	e, err := i.encoder(a[0])
	if err != nil {
		return 0, err
	}
	var request abi.Finish
	if err := readMessage(m, a[1], a[2], &request); err != nil {
		return 0, err
	}
	written, err := e.stream.Finish(request.Metadata)
	if err == nil {
		i.current.result, err = json.Marshal(written)
	}
	return 0, e.settle(err)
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
