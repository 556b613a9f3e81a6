package bytework

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sinkhost/sinkhost/abi"
)

// The digests are the check values of CRC-32C, FIPS 180 and RFC 4231.
func TestHashes(t *testing.T) {
	for _, c := range []struct {
		algorithm       abi.Hash
		key, data, want string
	}{
		{abi.CRC32C, "", "123456789", "e3069283"},
		{abi.SHA256, "", "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{abi.HMACSHA256, "Jefe", "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
		{abi.SHA256, "a key", "", ""},
		{0, "", "", ""},
	} {
		if got, err := Hash(nil, c.algorithm, []byte(c.key), []byte(c.data), func() {}); fmt.Sprintf("%x", got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("algorithm %d gives %x, %v", c.algorithm, got, err)
		}
	}
}

func decompress(codec abi.Codec, data []byte) (_ []byte, err error) {
	var r io.Reader
	switch codec {
	case abi.Gzip:
		r, err = gzip.NewReader(bytes.NewReader(data))
	case abi.Snappy:
		return snappy.DecodeStrict(nil, data)
	case abi.LZ4:
		r = lz4.NewReader(bytes.NewReader(data))
	case abi.Zstd:
		r, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestCompressionReadsBackAndFitsItsBound(t *testing.T) {
	noise := make([]byte, 3*pieceSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for codec := abi.Gzip; codec <= abi.Zstd; codec++ {
		for _, data := range [][]byte{nil, noise[:1], noise[:snappyPiece], noise, bytes.Repeat(noise[:1000], 3200)} {
			out, paced := make([]byte, abi.MaxCompressed(len(data))), 0
			n, err := Compress(out, codec, data, func() { paced++ })
			if err != nil {
				t.Fatalf("codec %d, %d bytes: %v", codec, len(data), err)
			}
			if back, err := decompress(codec, out[:n]); err != nil || !bytes.Equal(back, data) || n == 0 || paced < len(data)/pieceSize {
				t.Errorf("codec %d: %d bytes become %d and then %d, paced %d times, %v", codec, len(data), n, len(back), paced, err)
			}
			if _, err := Compress(out[:n-1:n-1], codec, data, func() {}); err == nil {
				t.Errorf("codec %d: %d bytes fit %d", codec, n, n-1)
			}
		}
	}
}
