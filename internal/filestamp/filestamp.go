// Package filestamp tells whether a file has changed, without reading it. Looking works on every file
// system and through swapped symbolic links, where notifications do not.
package filestamp

import "golang.org/x/sys/unix"

// Stamp differs after any write to a file or replacement of it. That of a missing file is the zero value.
type Stamp struct {
	Size int64
	// Modified is in Unix nanoseconds.
	Modified int64
	changed  int64
	inode    uint64
}

// Of follows symbolic links.
func Of(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	return Stamp{Size: stat.Size, Modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano(), inode: stat.Ino}
}
