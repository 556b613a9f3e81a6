//go:build !wasip1

package sdk

import (
	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/bytework"
)

func hash(out *[abi.MaxDigest]byte, algorithm abi.Hash, key, data []byte) (int, error) {
	digest, err := bytework.Hash(out[:0], algorithm, key, data, func() {})
	return len(digest), err
}

func compress(out []byte, codec abi.Codec, data []byte) (int, error) {
	return bytework.Compress(out, codec, data, func() {})
}
