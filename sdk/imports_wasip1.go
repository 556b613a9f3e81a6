package sdk

import (
	"encoding/json"
	"sync"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
)

//go:wasmimport sinkhost reply
func hostReply(ptr *byte, size uint32)

//go:wasmimport sinkhost result
func hostResult(ptr *byte, capacity uint32) uint32

//go:wasmimport sinkhost log
func hostLog(level int32, ptr *byte, size uint32)

//go:wasmimport sinkhost net_connect
func hostNetConnect(ptr *byte, size uint32) int32

//go:wasmimport sinkhost net_status
func hostNetStatus(fd int32) int32

//go:wasmimport sinkhost start_tls
func hostStartTLS(fd int32, ptr *byte, size uint32) int32

//go:wasmimport sinkhost encoder_open
func hostEncoderOpen(ptr *byte, size uint32) int32

//go:wasmimport sinkhost encoder_write
func hostEncoderWrite(handle int32, batch *byte, size, from, to uint32) int32

//go:wasmimport sinkhost encoder_size
func hostEncoderSize(handle int32) int64

//go:wasmimport sinkhost encoder_read
func hostEncoderRead(handle int32, ptr *byte, capacity uint32) int32

//go:wasmimport sinkhost encoder_check
func hostEncoderCheck(handle int32, batch *byte, size, from, to uint32) int32

//go:wasmimport sinkhost encoder_finish
func hostEncoderFinish(handle int32, ptr *byte, size uint32) int32

//go:wasmimport sinkhost encoder_close
func hostEncoderClose(handle int32) int32

//go:wasmimport sinkhost decoder_open
func hostDecoderOpen(ptr *byte, size uint32) int32

//go:wasmimport sinkhost decoder_next
func hostDecoderNext(handle int32) int32

//go:wasmimport sinkhost decoder_feed
func hostDecoderFeed(handle int32, ptr *byte, size uint32) int32

//go:wasmimport sinkhost decoder_close
func hostDecoderClose(handle int32) int32

//go:wasmimport sinkhost hash
func hostHash(algorithm uint32, key *byte, keySize uint32, ptr *byte, size uint32, out *byte) int32

//go:wasmimport sinkhost compress
func hostCompress(codec uint32, ptr *byte, size uint32, out *byte, capacity uint32) int32

//go:wasmimport sinkhost reject_row
func hostRejectRow(batch *byte, size, row uint32, ptr *byte, length uint32) int32

// resultMu keeps another goroutine from replacing an import's result before it has been fetched.
var resultMu sync.Mutex

func span(b []byte) (*byte, uint32) { return unsafe.SliceData(b), uint32(len(b)) }

func fetchResult() []byte {
	result := make([]byte, hostResult(nil, 0))
	hostResult(span(result))
	return result
}

func fetchError() error {
	failure := &abi.Error{}
	if err := json.Unmarshal(fetchResult(), failure); err != nil {
		return err
	}
	return failure
}

// call runs an import that reports failure by a negative value.
func call(host func() int32) (int32, error) {
	resultMu.Lock()
	defer resultMu.Unlock()
	n := host()
	if n < 0 {
		return 0, fetchError()
	}
	return n, nil
}

// callWith is call for an import that takes a JSON message.
func callWith(message any, host func(ptr *byte, size uint32) int32) (int32, error) {
	text, err := json.Marshal(message)
	if err != nil {
		return 0, err
	}
	return call(func() int32 { return host(span(text)) })
}

// callForResult is call for an import that leaves a result when it returns a positive value.
func callForResult(host func() int32) (result []byte, err error) {
	_, err = call(func() int32 {
		n := host()
		if n > 0 {
			result = fetchResult()
		}
		return n
	})
	return result, err
}
