package wasi

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback lets the disk work while the next rows are encoded, and so shortens the fsync that
// follows. That fsync still reports any failure.
func startWriteback(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
