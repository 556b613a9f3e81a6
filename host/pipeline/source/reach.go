package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/internal/transport"
)

// keepAlive finds a dead server in about a minute, also while a quiet source only listens.
var keepAlive = &abi.KeepAlive{IdleSeconds: 30, IntervalSeconds: 10, Count: 3}

// metered is one of the tenant's connections or open files, whose reads it pays for.
type metered struct {
	account *quota.Account
	open    context.Context
	release func()
}

func (e *Env) meter(kind quota.Kind) (metered, error) {
	if err := e.Account.Take(kind, 1); err != nil {
		return metered{}, err
	}
	open, cancel := context.WithCancel(context.Background())
	return metered{e.Account, open, sync.OnceFunc(func() {
		cancel()
		e.Account.Give(kind, 1)
	})}, nil
}

func (m metered) pay(n int, err error) (int, error) {
	_ = quota.Wait(m.open, m.account.Spend(quota.Bytes, int64(n))) // once closed, the next read fails
	return n, err
}

// Dial connects to HOST:PORT over TCP.
func (e *Env) Dial(ctx context.Context, address string) (net.Conn, error) {
	m, err := e.meter(quota.Connections)
	if err != nil {
		return nil, err
	}
	dial := transport.Dial
	if e.Grants != nil {
		dial = e.Grants.Dial
	}
	raw, err := dial(ctx, address, keepAlive)
	if err != nil {
		m.release()
		return nil, err
	}
	return &conn{raw, m}, nil
}

type conn struct {
	net.Conn
	metered
}

func (c *conn) Read(p []byte) (int, error) { return c.pay(c.Conn.Read(p)) }

func (c *conn) Close() error {
	c.release()
	return c.Conn.Close()
}

// File is an open file or folder.
type File interface {
	fs.ReadDirFile
	io.Seeker
	io.ReaderAt
}

// OpenFile opens an absolute path for reading. It does not wait for the writer of a named pipe.
func (e *Env) OpenFile(path string) (File, error) {
	m, err := e.meter(quota.OpenFiles)
	if err != nil {
		return nil, err
	}
	raw, err := e.open(path)
	if err != nil {
		m.release()
		return nil, err
	}
	return &file{raw, m}, nil
}

func (e *Env) open(path string) (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	if e.Grants == nil {
		return os.OpenFile(path, flags, 0)
	}
	folders := e.Grants.Folders()
	defer folders.Close()
	root, name, err := folders.LocateFile(path)
	if err != nil {
		return nil, err
	}
	raw, err := root.OpenFile(name, flags, 0)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	}
	return raw, grant.Escape(path, err)
}

type file struct {
	File
	metered
}

func (f *file) Read(p []byte) (int, error) { return f.pay(f.File.Read(p)) }

func (f *file) ReadAt(p []byte, offset int64) (int, error) { return f.pay(f.File.ReadAt(p, offset)) }

func (f *file) Close() error {
	f.release()
	return f.File.Close()
}
