package broker

import (
	"encoding/binary"
	"math/bits"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// Where the fields of a batch of records lie that depend on the rest of it.
const (
	lengthAt, afterLength = 8, 12
	crcAt, afterCRC       = 17, 21
	headerSize            = 61
)

const transactionalBit = 1 << 4

// codecs has the host's codec for each name, and the number that Kafka knows it by.
var codecs = map[string]struct {
	abi.Codec
	number int16
}{"gzip": {abi.Gzip, 1}, "snappy": {abi.Snappy, 2}, "lz4": {abi.LZ4, 3}, "zstd": {abi.Zstd, 4}}

// appendRecord appends a record without headers, whose time is its batch's.
func appendRecord(dst []byte, index int, key, value []byte) []byte {
	keySize, valueSize := sizeField(key), sizeField(value)
	size := 3 + varintSize(uint(index)<<1) + varintSize(keySize) + len(key) + varintSize(valueSize) + len(value)
	dst = appendVarint(append(appendVarint(dst, uint(size)<<1), 0, 0), uint(index)<<1)
	dst = append(appendVarint(dst, keySize), key...)
	return append(append(appendVarint(dst, valueSize), value...), 0)
}

// sizeField is the zigzag form of a length, which is -1 for nil.
func sizeField(b []byte) uint {
	if b == nil {
		return 1
	}
	return uint(len(b)) << 1
}

func varintSize(v uint) int { return (bits.Len(v|1) + 6) / 7 }

func appendVarint(dst []byte, v uint) []byte { return binary.AppendUvarint(dst, uint64(v)) }

// batcher finishes batches, with the host doing the work on their bytes.
type batcher struct {
	compression string
	compressed  []byte
}

// appendBatch appends the batch of header.Records, and fills in what follows from them.
func (b *batcher) appendBatch(dst []byte, header kmsg.RecordBatch) (_ []byte, err error) {
	if codec, ok := codecs[b.compression]; ok {
		if b.compressed, err = sdk.Compress(b.compressed[:0], codec.Codec, header.Records); err != nil {
			return nil, err
		} else if len(b.compressed) < len(header.Records) {
			header.Records, header.Attributes = b.compressed, header.Attributes|codec.number
		}
	}
	header.Magic, header.PartitionLeaderEpoch, header.LastOffsetDelta, header.MaxTimestamp = 2, -1, header.NumRecords-1, header.FirstTimestamp
	start := len(dst)
	dst = header.AppendTo(dst)
	whole := dst[start:]
	binary.BigEndian.PutUint32(whole[lengthAt:], uint32(len(whole)-afterLength))
	_, err = sdk.Hash(whole[:crcAt], abi.CRC32C, nil, whole[afterCRC:])
	return dst, err
}
