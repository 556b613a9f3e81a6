package wazero

import (
	"fmt"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// mappedMemory is a guest's memory outside the Go heap. It has a cap for each instance, grows
// without copying, takes no room until touched, and goes back to the system at once when released.
type mappedMemory struct {
	mapping []byte
}

func reserve(size int64) (*mappedMemory, error) {
	mapping, err := unix.Mmap(-1, 0, int(min(max(size, 1), 4<<30)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserving %d bytes for a connector: %w", size, err)
	}
	return &mappedMemory{mapping}, nil
}

func (m *mappedMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *mappedMemory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.mapping)) {
		return nil
	}
	return m.mapping[:size:size]
}

// Free leaves the work to release, since wazero does not call it when instantiation fails.
func (m *mappedMemory) Free() {}

func (m *mappedMemory) release() { _ = unix.Munmap(m.mapping) }
