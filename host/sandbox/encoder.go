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

// encoder is what a handle from encoder_open stands for.
type encoder struct {
	owner  *Instance
	stream *rowstream.Stream
	rows   *batch.Batch
	// unread is the output of an encoder without a file.
	unread bytes.Buffer
}

// Write holds output until the guest reads it. All of an instance's encoders together may hold as
// much as its own memory may.
func (e *encoder) Write(p []byte) (int, error) {
	held := len(p)
	for _, other := range e.owner.encoders {
		held += other.unread.Len()
	}
	if limit := e.owner.config.Limits.Memory; int64(held) > limit {
		return 0, abi.Errorf(abi.Exhausted, "the connector's encoders hold more unread output than the limit of %d MiB (--max-memory)", limit>>20)
	}
	return e.unread.Write(p)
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
	var w io.Writer = e
	if request.FD != 0 {
		if w, err = i.system.FileWriter(request.FD); err != nil {
			return 0, err
		}
	}
	if e.stream, err = rowstream.New(w, &request); err != nil {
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
	n, _ := e.unread.Read(m.Bytes(a[1], a[2]))
	if e.unread.Len() == 0 && e.unread.Cap() > 1<<20 {
		e.unread = bytes.Buffer{}
	}
	return int64(n), nil
}

func (i *Instance) encoderClose(_ engine.Memory, a []uint64) (int64, error) {
	_, err := i.encoder(a[0])
	delete(i.encoders, int32(a[0]))
	return 0, err
}
