// Package store keeps files in granted folders or on S3, behind one interface.
package store

import (
	"context"
	"io"
)

// Store reads and writes files by their whole location: an absolute path, a file: URL, or an s3://, s3a://
// or s3n:// URL. As in Hadoop, what follows the scheme is the name as it is, and is not percent-decoded.
//
// Errors carry an abi kind. That of a missing file is fs.ErrNotExist. Whatever a method has written or
// removed is durable when it returns, and missing folders are created.
type Store interface {
	// Create starts a file of any size, under a name that is new. In a folder, a part of it may be seen
	// before Finish.
	Create(ctx context.Context, location string) (Writer, error)
	// Put replaces a file, or makes it, at once.
	Put(ctx context.Context, location string, data []byte) error
	// PutNew makes a whole file at once, or fails with fs.ErrExist. Of several callers, one succeeds. After
	// an error of the kind abi.OutcomeUnknown the file may be there, or may yet appear.
	PutNew(ctx context.Context, location string, data []byte) error
	Get(ctx context.Context, location string) ([]byte, error)
	Size(ctx context.Context, location string) (int64, error)
	// Open is for reading parts of a file, for as long as ctx lasts.
	Open(ctx context.Context, location string) (Reader, error)
	// List returns what lies directly in a folder and has a name that starts with prefix, sorted by name.
	// A missing folder is empty.
	List(ctx context.Context, folder, prefix string) ([]Entry, error)
	// Remove passes over files that are missing. It also drops what an unfinished Create left of them.
	Remove(ctx context.Context, locations ...string) error
	// Purge removes the files that List would return, and what an unfinished Create left of such files.
	Purge(ctx context.Context, folder, prefix string) error
	Close() error
}

// Writer is a file being written. It may be kept from one call of the connector to the next.
type Writer interface {
	// Output is where the bytes go. In a folder it is an *os.File, which the host's encoders write to themselves.
	Output() io.Writer
	// Finish makes the file whole and durable.
	Finish(ctx context.Context) error
	// Close releases the writer, and after Finish does nothing. An unfinished file is left to Remove or Purge.
	Close() error
}

// Reader is an open file.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Entry is a file or a folder in a listing.
type Entry struct {
	Name   string
	Size   int64
	Folder bool
}
