package rewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// refusal is the panic value that ends the reading of a module.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// catch, when deferred, turns a refusal into an error.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case refusal:
		*err = p.error
	default:
		panic(p)
	}
}

// reader takes values of the binary format from untrusted bytes.
type reader struct {
	data []byte
	at   int
}

func (r *reader) left() int { return len(r.data) - r.at }

func (r *reader) byte() byte {
	if r.at >= len(r.data) {
		panic(errTruncated)
	}
	r.at++
	return r.data[r.at-1]
}

var errTruncated = refusal{errors.New("it ends in the middle of something")}

func (r *reader) bytes(n int) []byte {
	if n > r.left() {
		panic(errTruncated)
	}
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

func (r *reader) finish(what string) {
	if r.left() > 0 {
		refuse("there are bytes after the end of %s", what)
	}
}

// unsigned reads a u32. An int holds it, since neither engine compiles for a 32-bit processor.
func (r *reader) unsigned() (n int) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			refuse("a number is too long")
		}
		if n |= int(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

func (r *reader) signed(bits int) (n int64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if room := bits - shift; room <= 7 {
			// The last byte must only repeat the sign beyond the number's width.
			if spare := b >> (room - 1); spare != 0 && spare != 0x7f>>(room-1) {
				refuse("a number is too long")
			}
		}
		if n |= int64(b&0x7f) << shift; b < 0x80 {
			if b&0x40 != 0 {
				n |= -1 << (shift + 7)
			}
			return n
		}
	}
}

// count reads a vector's length. Each entry takes a byte or more, so the input pays for the result.
func (r *reader) count(what string, limit int) int {
	n := r.unsigned()
	if within(n, what, limit); n > r.left() {
		panic(errTruncated)
	}
	return n
}

func (r *reader) index(what string, size int) int {
	n := r.unsigned()
	if n >= size {
		refuse("there is no %s %d", what, n)
	}
	return n
}

func (r *reader) name() string {
	name := r.bytes(r.count("bytes in a name", maxName))
	if !utf8.Valid(name) {
		refuse("a name is not UTF-8")
	}
	return string(name)
}

// valueType is a letter: i, I, f and F for i32, i64, f32 and f64, v for v128, r for funcref and x
// for externref. A string of them is a list of types.
type valueType = byte

var valueTypes = [256]valueType{0x7f: 'i', 0x7e: 'I', 0x7d: 'f', 0x7c: 'F', 0x7b: 'v', 0x70: 'r', 0x6f: 'x'}

func isReference(t valueType) bool { return t == 'r' || t == 'x' }

func encodingOf(t valueType) byte { return byte(slices.Index(valueTypes[:], t)) }

func (r *reader) valueType() valueType {
	b := r.byte()
	if valueTypes[b] == 0 {
		refuse("the type %#x is not part of WebAssembly 2.0", b)
	}
	return valueTypes[b]
}

func (r *reader) referenceType() valueType {
	t := r.valueType()
	if !isReference(t) {
		refuse("a reference type is needed, not %s", typeNames[t])
	}
	return t
}

var typeNames = map[valueType]string{'i': "i32", 'I': "i64", 'f': "f32", 'F': "f64", 'v': "v128", 'r': "funcref", 'x': "externref"}

func appendUnsigned(out []byte, n int) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendSigned(out []byte, n int64) []byte {
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7f)
}

func appendName(out []byte, name string) []byte {
	return append(appendUnsigned(out, len(name)), name...)
}
