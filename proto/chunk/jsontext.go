package chunk

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\n' || b == '\r' }

// stringEnd returns the position after the JSON string that starts at text[start].
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// checkJSON validates JSON text and returns the size of what appendSpaced appends.
func checkJSON(text []byte) (size int, err error) {
	size = len(text)
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '[', '{':
			if depth++; depth > maxJSONDepth {
				return 0, errTooDeep
			}
		case ']', '}':
			depth--
		case ',', ':':
			size++
		case ' ', '\t', '\n', '\r':
			size--
		}
	}
	switch {
	case !utf8.Valid(text):
		return 0, errNotUTF8
	case !json.Valid(text):
		return 0, fmt.Errorf("the text is not valid JSON: %w", json.Unmarshal(text, new(any)))
	}
	return size, nil
}

// appendSpaced appends valid JSON text with the white space that jsonbbReader would give it.
func appendSpaced(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '"':
			end := stringEnd(text, i)
			dst, i = append(dst, text[i:end]...), end-1
		case b == ',' || b == ':':
			dst = append(dst, b, ' ')
		case !isSpace(b):
			dst = append(dst, b)
		}
	}
	return dst
}

// tokens reads text that has passed checkJSON. Commas and colons then say nothing and are skipped.
type tokens struct{ rest []byte }

func isFiller(b byte) bool { return b == ',' || b == ':' || isSpace(b) }

// next returns a bracket, a string with its quotes, a number or a literal.
func (t *tokens) next() (token []byte) {
	for isFiller(t.rest[0]) {
		t.rest = t.rest[1:]
	}
	end := 1
	switch t.rest[0] {
	case '[', ']', '{', '}':
	case '"':
		end = stringEnd(t.rest, 0)
	default:
		for end < len(t.rest) && !isFiller(t.rest[end]) && t.rest[end] != ']' && t.rest[end] != '}' {
			end++
		}
	}
	token, t.rest = t.rest[:end], t.rest[end:]
	return token
}

var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnquoted appends the text of a string token. Unlike encoding/json, it refuses half of a
// surrogate pair instead of replacing it.
func appendUnquoted(dst, token []byte) ([]byte, error) {
	for s := token[1 : len(token)-1]; len(s) > 0; {
		switch {
		case s[0] != '\\':
			dst, s = append(dst, s[0]), s[1:]
		case s[1] != 'u':
			dst, s = append(dst, unescapes[s[1]]), s[2:]
		default:
			r := hexRune(s[2:6])
			if s = s[6:]; utf16.IsSurrogate(r) {
				var low rune
				if len(s) >= 6 && s[0] == '\\' && s[1] == 'u' {
					low, s = hexRune(s[2:6]), s[6:]
				}
				if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
					return dst, errors.New("a string holds half of a surrogate pair")
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, nil
}

func hexRune(digits []byte) (r rune) {
	for _, b := range digits {
		if b > '9' {
			b += 9 // which gives a and A the low bits of 10
		}
		r = r<<4 | rune(b&15)
	}
	return r
}
