package sdk

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

// Hash appends the digest of data, which the host computes at native speed. Only an HMAC takes a key.
func Hash(dst []byte, algorithm abi.Hash, key, data []byte) ([]byte, error) {
	var digest [abi.MaxDigest]byte
	n, err := hash(&digest, algorithm, key, data)
	return append(dst, digest[:n]...), err
}

// Compress appends data as the host compresses it, at native speed.
func Compress(dst []byte, codec abi.Codec, data []byte) ([]byte, error) {
	room := abi.MaxCompressed(len(data))
	dst = slices.Grow(dst, room)
	n, err := compress(dst[len(dst):][:room], codec, data)
	return dst[:len(dst)+n], err
}
