package chunk

import (
	"fmt"
	"math/bits"
)

// bitmap holds the bits of a wire bitmap, without the byte that leads it.
type bitmap []byte

// readBitmap checks that body is a bitmap of n bits.
func readBitmap(what string, body []byte, n int) (bitmap, error) {
	switch {
	case len(body) == 0:
		return nil, fmt.Errorf("the %s is missing", what)
	case body[0] > 7 || len(body) == 1 && body[0] != 0:
		return nil, fmt.Errorf("the %s claims %d bits in its last byte", what, body[0])
	}
	if count := 8*(len(body)-1) - int(8-body[0])%8; count != n {
		return nil, fmt.Errorf("the %s has %d bits for %d slots", what, count, n)
	}
	return body[1:], nil
}

func (b bitmap) get(i int) bool { return b[i>>3]&(1<<(i&7)) != 0 }

// count returns how many of the bits from..to are set.
func (b bitmap) count(from, to int) (n int) {
	for from < to {
		word, width := b.word(from, to)
		n += bits.OnesCount64(word & (1<<width - 1))
		from += width
	}
	return n
}

// run returns how many of the bits from..to are the same as the first before one differs.
func (b bitmap) run(from, to int) int {
	var flip uint64
	if b.get(from) {
		flip = ^flip
	}
	for at := from; at < to; {
		word, width := b.word(at, to)
		if same := bits.TrailingZeros64(word ^ flip); same < width {
			return at + same - from
		}
		at += width
	}
	return to - from
}

// word returns some of the first bits of from..to in its low end, and how many.
func (b bitmap) word(from, to int) (word uint64, width int) {
	rest := b[from>>3:]
	if len(rest) >= 8 {
		return le.Uint64(rest) >> (from & 7), min(64-from&7, to-from)
	}
	return uint64(rest[0] >> (from & 7)), min(8-from&7, to-from)
}

// nth returns the position of the set bit that has n set bits before it.
func (b bitmap) nth(n int) int {
	for i := 0; ; i++ {
		if b.get(i) {
			if n == 0 {
				return i
			}
			n--
		}
	}
}

// appendBitmap appends the wire bitmap of the slots from..to.
func appendBitmap(dst []byte, from, to int, isSet func(slot int) bool) []byte {
	dst = append(dst, byte((to-from)%8))
	for ; from < to; from += 8 {
		var b byte
		for i := range min(8, to-from) {
			if isSet(from + i) {
				b |= 1 << i
			}
		}
		dst = append(dst, b)
	}
	return dst
}
