package keys

import (
	"bytes"
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// Bucket returns the bucket of a record key: Java's List.hashCode of its values, which Hudi finds by
// taking the key apart at every comma. A piece with a colon counts only if a key column's name comes
// before that, so all keys of one column that hold a colon and no comma share a bucket.
func (l *Layout) Bucket(key []byte) int {
	hash := int32(1)
	if bytes.IndexByte(key, ':') < 0 {
		return int((31*hash+javaHash(key))&math.MaxInt32) % l.Buckets
	}
	for rest := bytes.TrimRight(key, ","); len(rest) > 0; { // Java's split drops empty pieces at the end
		var piece []byte
		piece, rest, _ = bytes.Cut(rest, []byte{','})
		name, value, named := bytes.Cut(piece, []byte{':'})
		switch {
		case !named:
			hash = 31*hash + javaHash(piece)
		case !l.inKey(name):
		case string(value) == nullPart || string(value) == emptyPart:
			hash *= 31
		default:
			hash = 31*hash + javaHash(value)
		}
	}
	return int(hash&math.MaxInt32) % l.Buckets
}

func (l *Layout) inKey(name []byte) bool {
	for _, column := range l.Key {
		if column == string(name) {
			return true
		}
	}
	return false
}

// javaHash is String.hashCode, which runs over UTF-16.
func javaHash(text []byte) (hash int32) {
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		if r > 0xffff {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash, i = 31*hash+r, i+size
	}
	return hash
}
