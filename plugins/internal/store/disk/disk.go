// Package disk has the durable steps of work in granted folders. It stands apart from package store,
// whose S3 client adds megabytes to a module.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
)

// MakeFolder is os.MkdirAll that also makes each new folder's name durable.
func MakeFolder(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync makes a file's contents durable, or the names in a folder.
func Sync(path string) error {
	handle, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// Remove removes a file if it is there, and never a folder.
func Remove(path string) error {
	if err := syscall.Unlink(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

// Names returns those names in a folder that are wanted, in no order. A missing folder has none.
func Names(folder string, wanted func(name string) bool) (found []string, err error) {
	listing, err := os.Open(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer listing.Close()
	for names, err := listing.Readdirnames(1024); !errors.Is(err, io.EOF); names, err = listing.Readdirnames(1024) {
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if wanted(name) {
				found = append(found, name)
			}
		}
	}
	return found, nil
}

// Classify tells a folder that cannot be used from a disk that is full for now.
func Classify(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return abi.Errorf(abi.Retryable, "%w", err)
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR):
		return abi.Errorf(abi.TargetMismatch, "%w", err)
	case errors.Is(err, syscall.ENAMETOOLONG):
		return abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return err
}
