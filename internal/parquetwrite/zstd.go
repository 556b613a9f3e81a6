package parquetwrite

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// fastZstd is the library's codec at its fastest level, which by itself would leave text without repeats,
// such as hashes and UUIDs, at its full size.
type fastZstd struct{ compress.Codec }

var zstdCodec = &fastZstd{&parquet.Zstd}

var zstdEncoders = sync.Pool{New: func() any {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), // the options are valid
		zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
	return e
}}

func (*fastZstd) Encode(dst, src []byte) ([]byte, error) {
	e := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(e)
	return e.EncodeAll(src, dst[:0]), nil
}
