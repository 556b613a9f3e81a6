package convert

import (
	"math/bits"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	everyByte = 0x0101010101010101
	topBits   = 0x80 * everyByte
)

// appendDecimal is appendNumeric for a slot. One with up to seven digits before the point and eight
// after it is read as two words, without a loop.
func appendDecimal(dst []byte, c *batch.Column, i int) ([]byte, error) {
	// The words reach into the slots that follow.
	size, text := len(c.Bytes(i)), c.Span(i, c.Len())
	if len(text) < 17 || size == 0 || cap(dst)-len(dst) < 16 {
		return appendNumeric(dst, text[:size])
	}
	minus := int((uint32(text[0]^'-') - 1) >> 31)
	digits := text[minus:]
	first := *word(digits)
	points := first ^ '.'*everyByte
	whole := min(bits.TrailingZeros64((points-everyByte)&^points&topBits)/8, size-minus)
	scale := max(size-minus-whole-1, 0)
	if whole > 7 || scale > 8 {
		return appendNumeric(dst, text[:size])
	}
	// Both parts are filled up with zeros, away from the point.
	before := (first ^ '0'*everyByte) << (64 - 8*uint(whole))
	after := (*word(digits[whole+1:]) ^ '0'*everyByte) &^ (^uint64(0) << (8 * uint(scale)))
	if (before|after|(before+0x76*everyByte)|(after+0x76*everyByte))&topBits != 0 {
		return appendNumeric(dst, text[:size])
	}
	wholeGroups, scaleGroups := (whole+3)/4, (scale+3)/4
	header := uint64(wholeGroups+scaleGroups)<<48 | uint64(uint16(wholeGroups-1))<<32 | uint64(minus)<<30 | uint64(scale)
	groups := (groupsOf(before)<<32 | groupsOf(after)) << (32 - 16*uint(wholeGroups))
	out := dst[len(dst):cap(dst)]
	*word(out), *word(out[8:]) = bits.ReverseBytes64(header), bits.ReverseBytes64(groups)
	return dst[:len(dst)+8+2*(wholeGroups+scaleGroups)], nil
}

// word is the first eight bytes, little-endian. For WebAssembly, package binary moves them one by one.
func word(b []byte) *uint64 { return (*uint64)(unsafe.Pointer((*[8]byte)(b))) }

// groupsOf turns eight digits, the first in the lowest byte, into two groups of four, the first in the
// higher 16 bits.
func groupsOf(digits uint64) uint64 {
	pairs := (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	fours := pairs*100 + pairs>>16
	return fours&0xffff<<16 | fours>>32&0xffff
}
