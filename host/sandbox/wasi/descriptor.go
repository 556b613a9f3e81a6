package wasi

import (
	"io"
	"slices"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// maxDescriptors is how many files, folders and sockets an instance may have open.
const maxDescriptors = 1024

// maxVectors is IOV_MAX.
const maxVectors = 1024

const (
	typeUnknown   = 0
	typeCharacter = 2
	typeFolder    = 3
	typeFile      = 4
	typeSocket    = 6
	typeLink      = 7
)

const (
	flagAppend   = 1
	flagDataSync = 2
	flagNonblock = 4
	flagSync     = 16
)

type descriptor interface {
	// describe returns the WASI file type and descriptor flags.
	describe() (filetype, flags byte)
	read(s *System, p []byte) (int, Errno)
	write(s *System, p []byte) (int, Errno)
	close() error
}

func lookup[T descriptor](s *System, fd uint64, otherKind Errno) (found T, errno Errno) {
	if fd >= uint64(len(s.descriptors)) || s.descriptors[fd] == nil {
		return found, ebadf
	}
	found, ok := s.descriptors[fd].(T)
	if !ok {
		return found, otherKind
	}
	return found, success
}

// freeDescriptor returns a number that is not in use. The first four are never reused.
func (s *System) freeDescriptor() (fd int, ok bool) {
	const reserved = 4
	if i := slices.Index(s.descriptors[reserved:], nil); i >= 0 {
		return reserved + i, true
	}
	if len(s.descriptors) == maxDescriptors {
		return 0, false
	}
	s.descriptors = append(s.descriptors, nil)
	return len(s.descriptors) - 1, true
}

func (s *System) fdClose(_ engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	s.descriptors[a[0]] = nil
	return s.errno(s.close(d))
}

func (s *System) close(d descriptor) error {
	if handleOf(d) != nil {
		s.account.Give(quota.OpenFiles, 1)
	}
	return d.close()
}

func (s *System) fdFdstatGet(m engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	const allRights = 1<<30 - 1 // grants decide what is allowed, not rights
	stat := m.Bytes(a[1], 24)
	clear(stat)
	stat[0], stat[2] = d.describe()
	m.PutUint64(a[1]+8, allRights)
	m.PutUint64(a[1]+16, allRights)
	return success
}

// fdFdstatSetFlags accepts the flags that a descriptor already has, and changes none.
func (s *System) fdFdstatSetFlags(_ engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	if _, flags := d.describe(); uint64(flags) != a[1] {
		return enotsup
	}
	return success
}

func (s *System) fdRead(m engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	return transfer(m, a[1], a[2], a[3], func(p []byte) (int, Errno) { return d.read(s, p) })
}

func (s *System) fdWrite(m engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	return transfer(m, a[1], a[2], a[3], func(p []byte) (int, Errno) { return d.write(s, p) })
}

// transfer runs move on each buffer of an iovec array, up to the first short one, and stores the
// total. Like readv and writev, it reports an error only if nothing moved.
func transfer(m engine.Memory, vectors, count, totalAt uint64, move func([]byte) (int, Errno)) Errno {
	if count > maxVectors {
		return einval
	}
	m.PutUint32(totalAt, 0)
	total := 0
	for i := range count {
		buffer := m.Bytes(uint64(m.Uint32(vectors+8*i)), uint64(m.Uint32(vectors+8*i+4)))
		if len(buffer) == 0 {
			continue
		}
		n, errno := move(buffer)
		if total += n; errno != success && total == 0 {
			return errno
		}
		if n < len(buffer) || total >= 1<<30 {
			break
		}
	}
	m.PutUint32(totalAt, uint32(total))
	return success
}

// stream is standard input, which is empty, or standard output or error.
type stream struct {
	out io.Writer
}

func (*stream) describe() (byte, byte) { return typeCharacter, 0 }

func (*stream) read(*System, []byte) (int, Errno) { return 0, success }

func (d *stream) write(_ *System, p []byte) (int, Errno) {
	if d.out == nil {
		return 0, ebadf
	}
	_, _ = d.out.Write(p) // a log that cannot be written is not the guest's failure
	return len(p), success
}

func (*stream) close() error { return nil }
