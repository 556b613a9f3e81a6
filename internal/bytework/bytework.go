// Package bytework is the hashing and compression behind the ABI's imports of those names. The sandbox
// and natively built connectors share it.
//
// Both work through their input in pieces, and call pace before each, so that a sandbox can slow or stop them.
package bytework

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sinkhost/sinkhost/abi"
)

const pieceSize = 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func feed(w io.Writer, data []byte, pace func()) error {
	for piece := range slices.Chunk(data, pieceSize) {
		pace()
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// Hash appends the digest of data.
func Hash(dst []byte, algorithm abi.Hash, key, data []byte, pace func()) ([]byte, error) {
	var h hash.Hash
	switch {
	case algorithm == abi.HMACSHA256:
		h = hmac.New(sha256.New, key)
	case len(key) > 0:
		return dst, fmt.Errorf("hash algorithm %d takes no key", algorithm)
	case algorithm == abi.CRC32C:
		h = crc32.New(castagnoli)
	case algorithm == abi.SHA256:
		h = sha256.New()
	default:
		return dst, fmt.Errorf("there is no hash algorithm %d", algorithm)
	}
	err := feed(h, data, pace)
	return h.Sum(dst), err
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// compressors start no goroutines, so that all the work is on the calling thread's clock.
var compressors = map[abi.Codec]*sync.Pool{
	abi.Gzip: {New: func() any { return gzip.NewWriter(nil) }},
	abi.LZ4: {New: func() any {
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)) // the option is valid
		return w
	}},
	abi.Zstd: {New: func() any {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pieceSize), zstd.WithZeroFrames(true)) // the options are valid
		return w
	}},
}

var errNoRoom = errors.New("the compressed bytes do not fit the room that was given for them")

// room is a writer into a fixed slice.
type room struct {
	free    []byte
	written int
}

func (r *room) Write(p []byte) (int, error) {
	if len(p) > len(r.free) {
		return 0, errNoRoom
	}
	r.free, r.written = r.free[copy(r.free, p):], r.written+len(p)
	return len(p), nil
}

// Compress writes data, compressed, to the start of out, and returns how much that is.
func Compress(out []byte, codec abi.Codec, data []byte, pace func()) (int, error) {
	to := &room{free: out}
	defer func() { to.free = nil }() // a pooled compressor must not keep a guest's memory
	if codec == abi.Snappy {
		err := snappyBlock(to, data, pace)
		return to.written, err
	}
	pool := compressors[codec]
	if pool == nil {
		return 0, fmt.Errorf("there is no codec %d", codec)
	}
	w := pool.Get().(compressor)
	w.Reset(to)
	if err := errors.Join(feed(w, data, pace), w.Close()); err != nil {
		return 0, errNoRoom
	}
	pool.Put(w)
	return to.written, nil
}

// snappyBlock makes one block of those of the pieces: a block is its length and then elements that refer
// only backwards, so theirs can follow each other.
func snappyBlock(to io.Writer, data []byte, pace func()) error {
	if _, err := to.Write(binary.AppendUvarint(nil, uint64(len(data)))); err != nil {
		return err
	}
	scratch := make([]byte, s2.MaxEncodedLen(min(len(data), snappyPiece)))
	for piece := range slices.Chunk(data, snappyPiece) {
		pace()
		block := s2.EncodeSnappy(scratch, piece)
		_, header := binary.Uvarint(block)
		if _, err := to.Write(block[header:]); err != nil {
			return err
		}
	}
	return nil
}

// snappyPiece is as far as Snappy's own encoder looks back.
const snappyPiece = 64 << 10
