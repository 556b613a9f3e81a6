package abi

// Hash is an algorithm of the import hash.
type Hash uint32

// The algorithms. A CRC is big-endian.
const (
	CRC32C Hash = iota + 1
	SHA256
	HMACSHA256
)

// MaxDigest is the room that the import hash may fill.
const MaxDigest = 64

// Codec is a format of the import compress.
type Codec uint32

// The codecs. Snappy gives one block, and LZ4 a frame of independent blocks.
const (
	Gzip Codec = iota + 1
	Snappy
	LZ4
	Zstd
)

// MaxCompressed returns the most that any codec makes of size bytes.
func MaxCompressed(size int) int { return size + size/6 + 1024 }
