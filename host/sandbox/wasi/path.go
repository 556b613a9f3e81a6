package wasi

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

const maxPath = 4096

const (
	lookupFollow = 1

	openCreate    = 1
	openFolder    = 2
	openExclusive = 4
	openTruncate  = 8

	rightRead  = 1 << 1
	rightWrite = 1 << 6
)

// place is a path that lies in a granted folder.
type place struct {
	path string // absolute
	root *os.Root
	name string // below root
}

// locate takes inParent only so that a denial can propose the right folder to grant.
func (s *System) locate(m engine.Memory, dirFD, at, size uint64, inParent bool) (place, Errno) {
	dir, errno := lookup[*folder](s, dirFD, enotdir)
	if errno != success {
		return place{}, errno
	}
	if size > maxPath {
		return place{}, s.errno(syscall.ENAMETOOLONG)
	}
	p := place{path: filepath.Join(dir.path, string(m.Bytes(at, size)))}
	if len(p.path) > maxPath {
		return place{}, s.errno(syscall.ENAMETOOLONG)
	}
	find := s.folders.Locate
	if inParent {
		find = s.folders.LocateFile
	}
	var err error
	if p.root, p.name, err = find(p.path); abi.KindOf(err) != abi.Denied {
		return p, s.errno(err)
	}
	// After a denial, mkdir -p and its like try each parent. The path that was wanted is the one to name.
	if s.denial == nil || !strings.HasPrefix(s.deniedPath, strings.TrimSuffix(p.path, "/")+"/") {
		s.denial, s.deniedPath = err, p.path
		s.meter.Denied(err)
	}
	return p, enotcapable
}

func (s *System) pathOpen(m engine.Memory, a []uint64) Errno {
	p, errno := s.locate(m, a[0], a[2], a[3], a[4]&openFolder == 0)
	if errno != success {
		return errno
	}
	m.PutUint32(a[8], 0)
	fd, ok := s.freeDescriptor()
	if !ok {
		return emfile
	}
	if a[1]&lookupFollow == 0 {
		if info, err := p.root.Lstat(p.name); err == nil && info.Mode()&os.ModeSymlink != 0 {
			return s.errno(syscall.ELOOP)
		}
	}
	if a[4]&openCreate != 0 {
		s.meter.Store(quota.Block)
	}
	s.meter.End(s.account.Take(quota.OpenFiles, 1))
	defer func() {
		if s.descriptors[fd] == nil {
			s.account.Give(quota.OpenFiles, 1)
		}
	}()
	handle, err := p.root.OpenFile(p.name, openFlags(a[4], a[5], a[7]), 0o666)
	if err != nil {
		return s.errno(grant.Escape(p.path, err))
	}
	switch info, err := handle.Stat(); {
	case err == nil && info.IsDir():
		s.descriptors[fd] = &folder{path: p.path, handle: handle}
	case err == nil && info.Mode().IsRegular():
		s.descriptors[fd] = &file{handle: handle, flags: byte(a[7]) &^ flagNonblock, closed: s.account.Opened(handle)}
	default: // a pipe or a device could block the host for ever
		_ = handle.Close()
		return enotsup
	}
	m.PutUint32(a[8], uint32(fd))
	return success
}

func openFlags(open, rights, flags uint64) int {
	result := syscall.O_NONBLOCK // or opening a pipe would block
	switch {
	case open&openFolder != 0:
		return result | syscall.O_DIRECTORY
	case rights&rightWrite != 0 && rights&rightRead != 0:
		result |= os.O_RDWR
	case rights&rightWrite != 0:
		result |= os.O_WRONLY
	}
	for flag, set := range map[int]uint64{
		os.O_CREATE: open & openCreate, os.O_EXCL: open & openExclusive, os.O_TRUNC: open & openTruncate,
		os.O_APPEND: flags & flagAppend, os.O_SYNC: flags & (flagSync | flagDataSync),
	} {
		if set != 0 {
			result |= flag
		}
	}
	return result
}

func (s *System) pathFilestatGet(m engine.Memory, a []uint64) Errno {
	p, errno := s.locate(m, a[0], a[2], a[3], false)
	if errno != success {
		return errno
	}
	stat := p.root.Lstat
	if a[1]&lookupFollow != 0 {
		stat = p.root.Stat
	}
	info, err := stat(p.name)
	if err == nil {
		putFilestat(m.Bytes(a[4], filestatSize), info)
	}
	return s.errno(grant.Escape(p.path, err))
}

func (s *System) pathCreateDirectory(m engine.Memory, a []uint64) Errno {
	p, errno := s.locate(m, a[0], a[1], a[2], false)
	if errno != success {
		return errno
	}
	if _, err := p.root.Lstat(p.name); err != nil { // a tenant whose disk is full must still be able to clean up
		s.meter.Store(quota.Block)
	}
	return s.changed(grant.Escape(p.path, p.root.Mkdir(p.name, 0o777)))
}

func (s *System) pathUnlinkFile(m engine.Memory, a []uint64) Errno { return s.remove(m, a, false) }

func (s *System) pathRemoveDirectory(m engine.Memory, a []uint64) Errno { return s.remove(m, a, true) }

func (s *System) remove(m engine.Memory, a []uint64, wantFolder bool) Errno {
	p, errno := s.locate(m, a[0], a[1], a[2], true)
	if errno != success {
		return errno
	}
	info, err := p.root.Lstat(p.name)
	switch {
	case err != nil:
		return s.errno(grant.Escape(p.path, err))
	case info.IsDir() && !wantFolder:
		return eisdir
	case !info.IsDir() && wantFolder:
		return enotdir
	}
	return s.changed(p.root.Remove(p.name))
}

func (s *System) pathRename(m engine.Memory, a []uint64) Errno {
	return s.relink(m, a[0:3], a[3:6], (*os.Root).Rename)
}

func (s *System) pathLink(m engine.Memory, a []uint64) Errno {
	s.meter.Store(quota.Block)
	return s.relink(m, []uint64{a[0], a[2], a[3]}, a[4:7], (*os.Root).Link)
}

func (s *System) relink(m engine.Memory, fromArgs, toArgs []uint64, op func(*os.Root, string, string) error) Errno {
	var ends [2]place
	for i, a := range [][]uint64{fromArgs, toArgs} {
		var errno Errno
		if ends[i], errno = s.locate(m, a[0], a[1], a[2], true); errno != success {
			return errno
		}
		if err := s.folders.CheckMovable(ends[i].path); err != nil {
			return s.errno(err)
		}
	}
	from, to := ends[0], ends[1]
	if from.root != to.root {
		return exdev
	}
	// A link could otherwise be moved to where a missing granted folder will be opened.
	if info, err := from.root.Lstat(from.name); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return enotsup
	}
	return s.changed(grant.Escape(to.path, op(from.root, from.name, to.name)))
}
