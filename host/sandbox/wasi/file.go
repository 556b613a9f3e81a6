package wasi

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// file is an open regular file.
type file struct {
	handle *os.File
	flags  byte
	// closed ends the counting of the file as open.
	closed func()
}

func (f *file) describe() (byte, byte) { return typeFile, f.flags }

func (f *file) read(s *System, p []byte) (int, Errno) {
	return s.moved(f.handle.Read(p))
}

func (f *file) write(s *System, p []byte) (int, Errno) {
	s.reserve(p)
	return s.moved(f.handle.Write(p))
}

func (f *file) close() error {
	f.closed()
	return f.handle.Close()
}

// reserve takes room for a write, which may begin and end in blocks of its own.
func (s *System) reserve(p []byte) { s.meter.Store(int64(len(p)) + 2*quota.Block) }

func (s *System) moved(n int, err error) (int, Errno) {
	if n > 0 {
		s.meter.Moved(n)
	}
	if errors.Is(err, io.EOF) {
		return n, success
	}
	return n, s.errno(err)
}

// FileWriter returns the regular file that fd is now, for the host to write to on the guest's behalf.
func (s *System) FileWriter(fd int) (io.Writer, error) {
	f, errno := lookup[*file](s, uint64(fd), ebadf)
	if errno != success {
		return nil, abi.Errorf(abi.Fatal, "descriptor %d is not an open file", fd)
	}
	return fileWriter{s, f.handle}, nil
}

type fileWriter struct {
	system *System
	handle *os.File
}

func (w fileWriter) Write(p []byte) (int, error) {
	w.system.reserve(p)
	n, err := w.handle.Write(p)
	if n > 0 {
		w.system.meter.Moved(n)
	}
	if n >= 128<<10 {
		startWriteback(w.handle)
	}
	return n, err
}

func (s *System) fdPread(m engine.Memory, a []uint64) Errno {
	return s.transferAt(m, a, (*os.File).ReadAt)
}

func (s *System) fdPwrite(m engine.Memory, a []uint64) Errno {
	return s.transferAt(m, a, func(f *os.File, p []byte, offset int64) (int, error) {
		s.reserve(p)
		return f.WriteAt(p, offset)
	})
}

func (s *System) transferAt(m engine.Memory, a []uint64, move func(*os.File, []byte, int64) (int, error)) Errno {
	f, errno := lookup[*file](s, a[0], espipe)
	if errno != success {
		return errno
	}
	offset := int64(a[3])
	return transfer(m, a[1], a[2], a[4], func(p []byte) (int, Errno) {
		n, err := move(f.handle, p, offset)
		offset += int64(n)
		return s.moved(n, err)
	})
}

func (s *System) fdTell(m engine.Memory, a []uint64) Errno {
	return s.fdSeek(m, []uint64{a[0], 0, io.SeekCurrent, a[1]})
}

func (s *System) fdSeek(m engine.Memory, a []uint64) Errno {
	if _, errno := lookup[*folder](s, a[0], ebadf); errno == success {
		m.PutUint64(a[3], 0) // fd_readdir takes its position as a cookie
		return success
	}
	f, errno := lookup[*file](s, a[0], espipe)
	if errno != success {
		return errno
	}
	if a[2] > io.SeekEnd {
		return einval
	}
	position, err := f.handle.Seek(int64(a[1]), int(a[2]))
	m.PutUint64(a[3], uint64(position))
	return s.errno(err)
}

// handleOf returns the open file or folder behind a descriptor, if it has one.
func handleOf(d descriptor) *os.File {
	switch d := d.(type) {
	case *file:
		return d.handle
	case *folder:
		return d.handle
	}
	return nil
}

func (s *System) fdSync(_ engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	if handleOf(d) == nil {
		return einval
	}
	var err error
	s.meter.Wait(func(<-chan struct{}) { err = handleOf(d).Sync() })
	return s.changed(err)
}

// changed is errno for an operation that counts as progress when it succeeds.
func (s *System) changed(err error) Errno {
	if err == nil {
		s.meter.Progress()
	}
	return s.errno(err)
}

func (s *System) fdFilestatSetSize(_ engine.Memory, a []uint64) Errno {
	f, errno := lookup[*file](s, a[0], einval)
	if errno != success {
		return errno
	}
	return s.changed(f.handle.Truncate(int64(a[1])))
}

func (s *System) fdFilestatGet(m engine.Memory, a []uint64) Errno {
	d, errno := lookup[descriptor](s, a[0], ebadf)
	if errno != success {
		return errno
	}
	stat := m.Bytes(a[1], filestatSize)
	if handleOf(d) == nil {
		clear(stat)
		stat[16], _ = d.describe()
		return success
	}
	info, err := handleOf(d).Stat()
	if err == nil {
		putFilestat(stat, info)
	}
	return s.errno(err)
}

const filestatSize = 64

func putFilestat(stat []byte, info fs.FileInfo) {
	system := info.Sys().(*syscall.Stat_t)
	modified := uint64(info.ModTime().UnixNano())
	//nolint:unconvert // the widths differ between systems
	fields := [...]uint64{
		uint64(system.Dev), system.Ino, uint64(filetypeOf(info.Mode())), uint64(system.Nlink),
		uint64(info.Size()), modified, modified, modified,
	}
	for i, field := range fields {
		binary.LittleEndian.PutUint64(stat[8*i:], field)
	}
}

func filetypeOf(mode fs.FileMode) byte {
	switch {
	case mode.IsRegular():
		return typeFile
	case mode.IsDir():
		return typeFolder
	case mode&fs.ModeSymlink != 0:
		return typeLink
	}
	return typeUnknown
}
