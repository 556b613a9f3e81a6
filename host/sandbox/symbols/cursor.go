package symbols

import (
	"bytes"
	"encoding/binary"
)

// cursor reads untrusted bytes. After a read that does not fit, it is empty and gives zeros.
type cursor []byte

func (c *cursor) take(n uint64) cursor {
	if n > uint64(len(*c)) {
		*c = nil
		return nil
	}
	taken := (*c)[:n:n]
	*c = (*c)[n:]
	return taken
}

// fixed reads a little-endian number of up to 8 bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var n [8]byte
	copy(n[:], c.take(size))
	return binary.LittleEndian.Uint64(n[:])
}

func (c *cursor) unsigned() uint64 {
	n, size := binary.Uvarint(*c)
	if size <= 0 {
		*c = nil
		return 0
	}
	*c = (*c)[size:]
	return n
}

func (c *cursor) signed() int64 {
	before := len(*c)
	n := c.unsigned()
	spare := max(64-7*(before-len(*c)), 0)
	return int64(n) << spare >> spare
}

// sized reads bytes that follow their length.
func (c *cursor) sized() cursor { return c.take(c.unsigned()) }

// text reads bytes up to a zero, which must come within maxText.
func (c *cursor) text() []byte {
	text := c.take(uint64(bytes.IndexByte((*c)[:min(len(*c), maxText)], 0)))
	c.take(1)
	return text
}
