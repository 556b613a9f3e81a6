package wasi

import (
	"errors"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
)

// Errno is a WASI error number.
type Errno uint16

const (
	success     Errno = 0
	eagain      Errno = 6
	ebadf       Errno = 8
	econnreset  Errno = 15
	einval      Errno = 28
	eio         Errno = 29
	eisdir      Errno = 31
	emfile      Errno = 33
	enosys      Errno = 52
	enotdir     Errno = 54
	enotsock    Errno = 57
	enotsup     Errno = 58
	epipe       Errno = 64
	espipe      Errno = 70
	exdev       Errno = 75
	enotcapable Errno = 76
)

var systemErrnos = map[syscall.Errno]Errno{
	syscall.EACCES: 2, syscall.EBADF: ebadf, syscall.EBUSY: 10, syscall.EDQUOT: 19, syscall.EEXIST: 20,
	syscall.EFBIG: 22, syscall.EINVAL: einval, syscall.EISDIR: eisdir, syscall.ELOOP: 32,
	syscall.EMFILE: emfile, syscall.EMLINK: 34, syscall.ENAMETOOLONG: 37, syscall.ENFILE: 41,
	syscall.ENOENT: 44, syscall.ENOSPC: 51, syscall.ENOTDIR: enotdir, syscall.ENOTEMPTY: 55,
	syscall.ENOTSUP: enotsup, syscall.EPERM: 63, syscall.EROFS: 69, syscall.EXDEV: exdev,
}

// errno turns the error of a file operation into a number, and remembers a denial's words.
func (s *System) errno(err error) Errno {
	if err == nil {
		return success
	}
	if abi.KindOf(err) == abi.Denied {
		s.denial, s.deniedPath = err, ""
		s.meter.Denied(err)
		return enotcapable
	}
	if system, ok := errors.AsType[syscall.Errno](err); ok && systemErrnos[system] != 0 {
		return systemErrnos[system]
	}
	return eio
}
