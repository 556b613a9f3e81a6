package sandbox

import (
	"errors"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/internal/bytework"
)

const (
	maxHashKey = 64 << 10
	// maxCompressed keeps the length of the result, which is the import's, far from negative numbers.
	maxCompressed = 1 << 30
)

func (i *Instance) hash(m engine.Memory, a []uint64) (int64, error) {
	key, data, out := m.Bytes(a[1], a[2]), m.Bytes(a[3], a[4]), m.Bytes(a[5], abi.MaxDigest)
	if len(key) > maxHashKey {
		return 0, abi.Errorf(abi.Exhausted, "a key of %d bytes is above the limit of %d", len(key), maxHashKey)
	}
	digest, err := bytework.Hash(nil, abi.Hash(a[0]), key, data, i.meter.pace)
	return int64(copy(out, digest)), err
}

func (i *Instance) compress(m engine.Memory, a []uint64) (int64, error) {
	data, out := m.Bytes(a[1], a[2]), m.Bytes(a[3], a[4])
	if len(data) > maxCompressed {
		return 0, abi.Errorf(abi.Exhausted, "%d bytes are above the limit of %d for one compression", len(data), maxCompressed)
	}
	if max(a[1], a[3]) < min(a[1]+a[2], a[3]+a[4]) { // a compressor trusts its input to stand still
		return 0, errors.New("the input and the output of a compression overlap")
	}
	n, err := bytework.Compress(out, abi.Codec(a[0]), data, i.meter.pace)
	if err != nil {
		return 0, fmt.Errorf("compressing %d bytes: %w", len(data), err)
	}
	return int64(n), nil
}
