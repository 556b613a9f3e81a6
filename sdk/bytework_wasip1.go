package sdk

import "github.com/sinkhost/sinkhost/abi"

func hash(out *[abi.MaxDigest]byte, algorithm abi.Hash, key, data []byte) (int, error) {
	keyPtr, keySize := span(key)
	ptr, size := span(data)
	n, err := call(func() int32 { return hostHash(uint32(algorithm), keyPtr, keySize, ptr, size, &out[0]) })
	return int(n), err
}

func compress(out []byte, codec abi.Codec, data []byte) (int, error) {
	ptr, size := span(data)
	outPtr, capacity := span(out)
	n, err := call(func() int32 { return hostCompress(uint32(codec), ptr, size, outPtr, capacity) })
	return int(n), err
}
