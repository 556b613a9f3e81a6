package session

import (
	"io"
	"sync"
)

// The framing of COPY's binary format, around the rows.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// Copy runs COPY FROM STDIN in binary format into "table (columns)". It calls next for the bytes of
// rows until that returns none. Those bytes must stay as they are until next is called again.
func (tx *Tx) Copy(into string, next func() ([]byte, error)) error {
	if err := tx.Wait(); err != nil {
		return err
	}
	source := &copySource{next: next, rest: []byte(copyHeader)}
	_, err := tx.session.conn.CopyFrom(tx.ctx, source, "COPY "+into+" FROM STDIN (FORMAT binary)")
	if own := source.stop(); own != nil {
		return own
	}
	return tx.session.classify(err)
}

// copySource is read by a goroutine of pgconn, which CopyFrom does not wait for when the connection
// breaks. The lock keeps that goroutine from calling next once Copy has returned.
type copySource struct {
	mu    sync.Mutex
	next  func() ([]byte, error)
	rest  []byte
	ended bool
	err   error
}

func (c *copySource) Read(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n < len(p) {
		if len(c.rest) == 0 {
			if c.ended {
				return n, io.EOF
			}
			if c.rest, c.err = c.next(); c.err != nil {
				return 0, io.ErrUnexpectedEOF
			}
			if len(c.rest) == 0 {
				c.rest, c.ended = []byte(copyTrailer), true
			}
		}
		copied := copy(p[n:], c.rest)
		c.rest, n = c.rest[copied:], n+copied
	}
	return n, nil
}

func (c *copySource) stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rest, c.ended = nil, true
	return c.err
}
