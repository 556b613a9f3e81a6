package sandbox

import (
	"encoding/json"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/parquetread"
)

// decoder is what a handle from decoder_open stands for.
type decoder struct {
	share
	reader *parquetread.Reader
}

func (i *Instance) decoderOpen(m engine.Memory, a []uint64) (int64, error) {
	var request abi.Decoder
	if err := readMessage(m, a[0], a[1], &request); err != nil {
		return 0, err
	}
	err := mayOpen(len(i.decoders), "decoders", &request.Schema)
	if err != nil {
		return 0, err
	}
	d := &decoder{share: share{owner: i}}
	if err = d.hold(schemaWeight * int64(a[1])); err == nil {
		d.reader, err = parquetread.New(&request, d.work)
	}
	if err != nil {
		d.release(d.held)
		return 0, err
	}
	return i.decoders.add(d), nil
}

func (i *Instance) decoderNext(_ engine.Memory, a []uint64) (int64, error) {
	d, err := i.decoders.get(a[0], "decoder")
	if err != nil {
		return 0, err
	}
	laidOut, wanted, err := d.reader.Next()
	if err != nil || wanted.Length == 0 {
		i.current.result = laidOut
		return int64(len(laidOut)), err
	}
	i.current.result, err = json.Marshal(wanted)
	return abi.DecoderWants, err
}

func (i *Instance) decoderFeed(m engine.Memory, a []uint64) (int64, error) {
	d, err := i.decoders.get(a[0], "decoder")
	if err != nil {
		return 0, err
	}
	return 0, d.reader.Feed(m.Bytes(a[1], a[2]))
}

func (i *Instance) decoderClose(_ engine.Memory, a []uint64) (int64, error) {
	d, err := i.decoders.get(a[0], "decoder")
	if err != nil {
		return 0, err
	}
	d.release(d.held)
	delete(i.decoders, int32(a[0]))
	return 0, nil
}
