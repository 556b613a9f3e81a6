package engine

import (
	"encoding/binary"
	"fmt"
)

// Memory is a guest's linear memory. Its methods take untrusted positions, and panic with a Fault
// on one outside it.
type Memory []byte

// Fault is a guest's pointer or length that lies outside its memory.
type Fault struct {
	At, Size uint64
}

func (f Fault) Error() string {
	return fmt.Sprintf("%d bytes at address %#x lie outside the connector's memory", f.Size, f.At)
}

// Bytes returns the size bytes from at, in place.
func (m Memory) Bytes(at, size uint64) []byte {
	if at > uint64(len(m)) || size > uint64(len(m))-at {
		panic(Fault{at, size})
	}
	return m[at : at+size : at+size]
}

// Uint32 reads a little-endian value.
func (m Memory) Uint32(at uint64) uint32 { return binary.LittleEndian.Uint32(m.Bytes(at, 4)) }

// PutUint32 writes a little-endian value.
func (m Memory) PutUint32(at uint64, v uint32) { binary.LittleEndian.PutUint32(m.Bytes(at, 4), v) }

// PutUint64 writes a little-endian value.
func (m Memory) PutUint64(at, v uint64) { binary.LittleEndian.PutUint64(m.Bytes(at, 8), v) }
