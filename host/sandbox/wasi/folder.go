package wasi

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// folder is an open folder. The one preopened folder is "/": guests use the host's own absolute
// paths, and each is checked against the grants, so that a denial can name it.
type folder struct {
	path      string
	handle    *os.File
	preopened bool
	// pending holds entries read from handle and not yet passed by the guest; first is the cookie of
	// the first of them. A listing thus takes bounded memory however large the folder is.
	pending []os.DirEntry
	first   uint64
}

func (*folder) describe() (byte, byte) { return typeFolder, 0 }

func (*folder) read(*System, []byte) (int, Errno) { return 0, eisdir }

func (*folder) write(*System, []byte) (int, Errno) { return 0, eisdir }

func (f *folder) close() error {
	if f.handle == nil {
		return nil
	}
	return f.handle.Close()
}

func (s *System) preopen(fd uint64) Errno {
	if f, errno := lookup[*folder](s, fd, ebadf); errno != success || !f.preopened {
		return ebadf
	}
	return success
}

func (s *System) fdPrestatGet(m engine.Memory, a []uint64) Errno {
	if errno := s.preopen(a[0]); errno != success {
		return errno
	}
	m.PutUint32(a[1], 0)
	m.PutUint32(a[1]+4, uint32(len("/")))
	return success
}

func (s *System) fdPrestatDirName(m engine.Memory, a []uint64) Errno {
	if errno := s.preopen(a[0]); errno != success {
		return errno
	}
	copy(m.Bytes(a[1], a[2]), "/")
	return success
}

func (s *System) fdReaddir(m engine.Memory, a []uint64) Errno {
	f, errno := lookup[*folder](s, a[0], enotdir)
	if errno != success {
		return errno
	}
	if f.handle == nil {
		return enotcapable
	}
	out, cookie, used := m.Bytes(a[1], a[2]), a[3], 0
	if cookie < f.first || cookie == 0 {
		if _, err := f.handle.Seek(0, io.SeekStart); err != nil {
			return s.errno(err)
		}
		f.pending, f.first = nil, 0
	}
	for next := cookie; used < len(out); next++ {
		entry, err := f.entry(cookie, next)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s.errno(err)
		}
		var head [24]byte
		binary.LittleEndian.PutUint64(head[0:], next+1)
		binary.LittleEndian.PutUint64(head[8:], next+1) // guests skip an entry whose inode is 0
		binary.LittleEndian.PutUint32(head[16:], uint32(len(entry.Name())))
		head[20] = filetypeOf(entry.Type())
		used += copy(out[used:], head[:])
		used += copy(out[used:], entry.Name())
	}
	s.meter.Progress()
	m.PutUint32(a[4], uint32(used))
	return success
}

// entry returns the entry with the cookie want, and forgets those before keep.
func (f *folder) entry(keep, want uint64) (os.DirEntry, error) {
	for {
		passed := min(keep-f.first, uint64(len(f.pending)))
		f.pending, f.first = f.pending[passed:], f.first+passed
		if want-f.first < uint64(len(f.pending)) {
			return f.pending[want-f.first], nil
		}
		more, err := f.handle.ReadDir(256)
		if err != nil {
			return nil, err
		}
		f.pending = append(f.pending, more...)
	}
}
