package sdk

import (
	"encoding/json"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
)

type decoder struct {
	handle int32
	words  []uint64 // so that batches are aligned
}

func (d *decoder) open(request abi.Decoder) (err error) {
	d.handle, err = callWith(request, hostDecoderOpen)
	return err
}

func (d *decoder) next() (laidOut []byte, wanted abi.Wanted, err error) {
	resultMu.Lock()
	defer resultMu.Unlock()
	switch size := hostDecoderNext(d.handle); {
	case size == abi.DecoderWants:
		err = json.Unmarshal(fetchResult(), &wanted)
	case size < 0:
		err = fetchError()
	case size > 0:
		if 8*len(d.words) < int(size) {
			d.words = make([]uint64, size/7+1)
		}
		laidOut = unsafe.Slice((*byte)(unsafe.Pointer(&d.words[0])), size)
		hostResult(span(laidOut))
	}
	return laidOut, wanted, err
}

func (d *decoder) feed(p []byte) error {
	_, err := call(func() int32 { return hostDecoderFeed(d.handle, unsafe.SliceData(p), uint32(len(p))) })
	return err
}

func (d *decoder) close() error {
	_, err := call(func() int32 { return hostDecoderClose(d.handle) })
	return err
}
