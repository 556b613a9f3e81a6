package wasi

import (
	"io"

	"github.com/sinkhost/sinkhost/abi"
)

// Effect is what an import does beyond the instance.
type Effect int

// The effects.
const (
	NoEffect Effect = iota
	// ChangesFiles is creating, writing, renaming or removing.
	ChangesFiles
	// SyncsFiles is a file's sync, or opening a file whose every write is one.
	SyncsFiles
	// SyncsFolder is a folder's sync, which makes names durable and no bytes.
	SyncsFolder
	// Sends is a write to a connection.
	Sends
	// TakesAnswer is the first read that finds bytes on a connection after a write to it.
	TakesAnswer
)

// EffectOf says what a function would do with these arguments now.
func (s *System) EffectOf(function string, a []uint64) Effect {
	switch function {
	case "fd_write", "fd_pwrite", "sock_send":
		if _, errno := lookup[*file](s, a[0], ebadf); errno == success {
			return ChangesFiles
		} else if c, errno := lookup[*socket](s, a[0], ebadf); errno == success && c.ready(true) {
			return Sends
		}
	case "fd_read", "sock_recv":
		if c, errno := lookup[*socket](s, a[0], ebadf); errno == success && c.answered() {
			return TakesAnswer
		}
	case "fd_sync", "fd_datasync":
		if _, errno := lookup[*folder](s, a[0], ebadf); errno == success {
			return SyncsFolder
		}
		return SyncsFiles
	case "path_open":
		const createOrTruncate = 1 | 8
		if a[7]&(flagSync|flagDataSync) != 0 {
			return SyncsFiles
		} else if a[4]&createOrTruncate != 0 {
			return ChangesFiles
		}
	case "fd_filestat_set_size", "path_create_directory", "path_link", "path_remove_directory", "path_rename", "path_unlink_file":
		return ChangesFiles
	}
	return NoEffect
}

func (c *socket) answered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked && c.peer != nil && c.in.Len() > 0
}

// Cut breaks a connection as a network would. What the peer has sent and the guest has not read is lost.
func (s *System) Cut(fd uint64) {
	c, errno := lookup[*socket](s, fd, ebadf)
	if errno != success {
		return
	}
	broken := abi.Errorf(abi.Retryable, "the connection to %s was cut", c.address)
	c.update(func() { c.peer, c.readErr, c.writeErr = nil, broken, broken })
	c.cancel()
}

// Redirect sends standard output to out, until the result is called.
func (s *System) Redirect(out io.Writer) (restore func()) {
	before := s.descriptors[1]
	s.descriptors[1] = &stream{out}
	return func() { s.descriptors[1] = before }
}

// Descriptors counts those that are open.
func (s *System) Descriptors() (n int) {
	for _, d := range s.descriptors {
		if d != nil {
			n++
		}
	}
	return n
}
