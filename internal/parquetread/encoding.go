package parquetread

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/sinkhost/sinkhost/abi"
)

var errShort = damaged("a page ends before its values do")

func mismatch(format string, args ...any) error {
	return abi.Errorf(abi.TargetMismatch, format, args...)
}

func unsupported(what fmt.Stringer) error {
	return mismatch("the Parquet file uses %s, which cannot be read here; write it with Parquet's version 1 encodings, and zstd, snappy, gzip or lz4_raw", what)
}

// unzstd starts no goroutines, so that all the work is on the calling thread's clock.
var unzstd = sync.Pool{New: func() any {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return d
}}

// decompress never takes more room than the size that the page has declared.
func decompress(codec format.CompressionCodec, data []byte, size int) (plain []byte, err error) {
	if codec == format.Uncompressed || size == 0 {
		return data[:min(len(data), size)], nil
	}
	plain, n := make([]byte, size), 0
	switch codec {
	case format.Snappy:
		if n, err = s2.DecodedLen(data); err == nil && n == size {
			_, err = s2.Decode(plain, data)
		}
	case format.Zstd:
		d := unzstd.Get().(*zstd.Decoder)
		plain, err = d.DecodeAll(data, plain[:0])
		n = len(plain)
		unzstd.Put(d)
	case format.Gzip:
		var r io.Reader
		if r, err = gzip.NewReader(bytes.NewReader(data)); err == nil {
			n, err = io.ReadFull(r, plain)
		}
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(data, plain)
	default:
		return nil, unsupported(codec)
	}
	if err != nil || n != size {
		return nil, damaged("a page does not hold %d bytes in %s", size, codec)
	}
	return plain, nil
}

// readRuns decodes count numbers below limit from the hybrid of runs and packed bits.
func readRuns[T byte | uint32](data []byte, width, count int, limit uint64) ([]T, error) {
	if width > 32 {
		return nil, damaged("a page has numbers of %d bits", width)
	}
	numbers := make([]T, 0, count)
	for len(numbers) < count {
		header, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errShort
		}
		data = data[n:]
		packed, length, size := header&1 == 1, min(header>>1, uint64(count)), uint64(width+7)/8
		if packed {
			length, size = 8*length, length*uint64(width)
		}
		length = min(length, uint64(count-len(numbers)))
		needed := size
		if packed { // the last group may be cut after its last number
			needed = (length*uint64(width) + 7) / 8
		}
		if needed > uint64(len(data)) {
			return nil, errShort
		}
		var pending, number uint64
		for i, have, next := uint64(0), 0, 0; i < length; i++ {
			if packed || i == 0 {
				for ; have < width; have, next = have+8, next+1 {
					pending |= uint64(data[next]) << have
				}
				number, pending, have = pending&(1<<width-1), pending>>width, have-width
				if number >= limit {
					return nil, damaged("a page has the level or index %d, which is too high", number)
				}
			}
			numbers = append(numbers, T(number))
		}
		data = data[min(size, uint64(len(data))):]
	}
	return numbers, nil
}

// values are in the plain encoding, except that a boolean takes a byte.
type values struct {
	data         []byte
	count, width int
	// ends is for byte arrays, each of which follows four bytes of its length.
	ends []uint32
}

func (v *values) get(i int) []byte {
	switch {
	case v.ends == nil:
		return v.data[i*v.width : (i+1)*v.width]
	case i == 0:
		return v.data[4:v.ends[0]]
	}
	return v.data[v.ends[i-1]+4 : v.ends[i]]
}

var widths = map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8}

func readPlain(s *stored, data []byte, count int) (*values, error) {
	v := &values{data: data, count: count, width: widths[s.Type.V]}
	used := 0
	switch {
	case count < 0 || count > 8*len(data):
		return nil, errShort
	case s.Type.V == format.Boolean:
		v.data = make([]byte, count)
		for i := range v.data {
			v.data[i] = data[i/8] >> (i % 8) & 1
		}
		used = len(data) // writers differ in how many bytes they round up to
	case s.Type.V == format.ByteArray:
		v.ends = make([]uint32, count)
		for i, rest := 0, data; i < count; i++ {
			var err error
			if _, rest, err = cutSized(rest); err != nil {
				return nil, err
			}
			used = len(data) - len(rest)
			v.ends[i] = uint32(used)
		}
	case s.Type.V == format.FixedLenByteArray:
		v.width = int(s.TypeLength.V)
	}
	if v.width < 0 || count*v.width > len(v.data) {
		return nil, errShort
	} else if s.Type.V != format.Boolean {
		used += count * v.width
	}
	// Some writers add eight zeros. Anything else means that the schema has misled about the levels.
	if rest := data[used:]; len(rest) > 0 && string(rest) != "\x00\x00\x00\x00\x00\x00\x00\x00" {
		return nil, damaged("a page of %q goes on after its values", s.Name)
	}
	return v, nil
}
