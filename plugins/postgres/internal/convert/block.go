package convert

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// shape says how a codec's values can be written without calling its Append. In WebAssembly a call or
// a taken branch costs as much as the rest of a value, so Block goes through one column at a time, in
// loops that have neither.
type shape int

const (
	general shape = iota
	// These are the value's own bytes, big-endian.
	oneByte
	fourBytes
	eightBytes
	// instant is eightBytes counted from the year 2000.
	instant
	// verbatim is the value's own bytes, and plainText the same unless one of them is zero.
	verbatim
	plainText
)

var widths = [...]int{oneByte: 1, fourBytes: 4, eightBytes: 8, instant: 8}

// Source is a column and its codec.
type Source struct {
	*Codec
	Values *batch.Column
}

// Block encodes runs of rows for COPY, in memory that is used again.
type Block struct {
	// at is first each row's size, and then where its next field goes.
	at []int
	// common is the part of the size that all rows have.
	common int
	// encoded holds the fields of the general columns, one column after another, and ends where each ends.
	encoded []byte
	ends    []int
}

// Append appends the rows from..to. If any of their values needs a closer look it reports false, and
// dst is as it was.
func (b *Block) Append(dst []byte, sources []Source, from, to int) ([]byte, bool) {
	b.at, b.encoded, b.ends = slices.Grow(b.at[:0], to-from)[:to-from], b.encoded[:0], append(b.ends[:0], 0)
	clear(b.at)
	b.common = 2 + 4*len(sources)
	for _, s := range sources {
		if !b.measure(s, from) {
			return dst, false
		}
	}
	end := len(dst)
	for i, size := range b.at {
		b.at[i], end = end, end+b.common+size
	}
	out := slices.Grow(dst, end-len(dst)+slack)[:end+slack]
	for i, at := range b.at {
		be.PutUint16(out[at:], uint16(len(sources)))
		b.at[i] = at + 2
	}
	ends := b.ends
	for _, s := range sources {
		switch s.shape {
		case general:
			b.putEncoded(out, s.Values, from, ends)
			ends = ends[len(b.at):]
		case verbatim, plainText:
			b.putBytes(out, s.Values, from)
		default:
			if !b.putWords(out, s, from) {
				b.putFixed(out, s, from)
			}
		}
	}
	return out[:end], true
}

// slack is room after the last row, so that no store needs to know how near the end it is.
const slack = 12

func (b *Block) measure(s Source, from int) bool {
	c, sizes, unfit := s.Values, b.at, false
	switch s.shape {
	case general:
		return b.encode(s, from)
	case verbatim, plainText:
		unfit = s.shape == plainText && hasZero(c.Span(from, from+len(sizes)))
		for i := range sizes {
			if !c.IsNull(from + i) {
				sizes[i] += len(c.Bytes(from + i))
			} else if c.IsUnchanged(from + i) {
				return false
			}
		}
	default:
		width := widths[s.shape]
		if !c.Nullable() {
			b.common += width
			break
		}
		for i := range sizes {
			if !c.IsNull(from + i) {
				sizes[i] += width
			} else if c.IsUnchanged(from + i) {
				return false
			}
		}
	}
	for i := 0; s.shape == instant && i < len(sizes) && !unfit; i++ {
		unfit = c.Int64(from+i)+1 <= firstMicros // infinity wraps round
	}
	return !unfit
}

func (b *Block) encode(s Source, from int) bool {
	for i := range b.at {
		if start := len(b.encoded); !s.Values.IsNull(from + i) {
			var err error
			if b.encoded, err = s.Append(b.encoded, s.Values, from+i); err != nil {
				return false
			}
			b.at[i] += len(b.encoded) - start
		} else if s.Values.IsUnchanged(from + i) {
			return false
		}
		b.ends = append(b.ends, len(b.encoded))
	}
	return true
}

func hasZero(text []byte) bool {
	const ones = everyByte
	var found uint64
	for ; len(text) >= 32; text = text[32:] {
		w := (*[4]uint64)(unsafe.Pointer(&text[0])) // WebAssembly loads from any address
		found |= (w[0]-ones)&^w[0] | (w[1]-ones)&^w[1] | (w[2]-ones)&^w[2] | (w[3]-ones)&^w[3]
	}
	return found&topBits != 0 || slices.Contains(text, 0)
}

const null = 0xffffffff

func put32(at *[4]byte, v uint32) { *(*uint32)(unsafe.Pointer(at)) = bits.ReverseBytes32(v) }

// putWords is putFixed for the usual columns, and reports whether this is one.
func (b *Block) putWords(out []byte, s Source, from int) bool {
	c, offset := s.Values, int64(0)
	switch {
	case c.Nullable() || s.shape == oneByte:
		return false
	case s.shape == fourBytes:
		for i, at := range b.at {
			*word(out[at:]), b.at[i] = bits.ReverseBytes64(4<<32|uint64(uint32(c.Int32(from+i)))), at+8
		}
		return true
	case s.shape == instant:
		offset = secondsTo2000 * 1e6
	}
	for i, at := range b.at {
		f := (*[slack]byte)(out[at:])
		put32((*[4]byte)(f[:]), 8)
		*word(f[4:]), b.at[i] = bits.ReverseBytes64(uint64(c.Int64(from+i)-offset)), at+12
	}
	return true
}

func (b *Block) putFixed(out []byte, s Source, from int) {
	c, width := s.Values, widths[s.shape]
	for i, at := range b.at {
		f := (*[slack]byte)(out[at:])
		if c.IsNull(from + i) {
			put32((*[4]byte)(f[:]), null)
			b.at[i] = at + 4
			continue
		}
		put32((*[4]byte)(f[:]), uint32(width))
		switch b.at[i] = at + 4 + width; width {
		case 8:
			v := c.Int64(from + i)
			if s.shape == instant {
				v -= secondsTo2000 * 1e6
			}
			*word(f[4:]) = bits.ReverseBytes64(uint64(v))
		case 4:
			put32((*[4]byte)(f[4:]), uint32(c.Int32(from+i)))
		default:
			if f[4] = 0; c.Bool(from + i) {
				f[4] = 1
			}
		}
	}
}

func (b *Block) putBytes(out []byte, c *batch.Column, from int) {
	for i, at := range b.at {
		length, value := uint32(null), []byte(nil)
		if !c.IsNull(from + i) {
			value = c.Bytes(from + i)
			length = uint32(len(value))
		}
		put32((*[4]byte)(out[at:]), length)
		b.at[i] = at + 4 + copy(out[at+4:], value)
	}
}

func (b *Block) putEncoded(out []byte, c *batch.Column, from int, ends []int) {
	for i, at := range b.at {
		value := b.encoded[ends[i]:ends[i+1]]
		length := uint32(len(value))
		if c.IsNull(from + i) {
			length = null
		}
		put32((*[4]byte)(out[at:]), length)
		b.at[i] = at + 4 + copy(out[at+4:], value)
	}
}
