package journal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const lockName = "lock"

// ErrLocked is in the chain of Open's error when another process has the folder.
var ErrLocked = errors.New("is in use by another sinkhost")

// lockFile keeps other processes out of the folder. The system releases it when the process dies.
type lockFile struct {
	file *os.File
	// previous is the host that held it last, which is therefore dead.
	previous string
}

func takeLock(path string) (*lockFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	var previous []byte
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%s %w; give each process its own --data", filepath.Dir(path), ErrLocked)
	} else if err == nil {
		previous, err = io.ReadAll(io.LimitReader(file, 16))
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &lockFile{file: file, previous: hex.EncodeToString(previous)}, nil
}

func (l *lockFile) release() { _ = l.file.Close() }

// sign records the holder. Without that, other hosts only wait out its lease after a crash.
func (l *lockFile) sign(host string) {
	id, _ := hex.DecodeString(host)
	_, _ = l.file.WriteAt(id, 0)
}
