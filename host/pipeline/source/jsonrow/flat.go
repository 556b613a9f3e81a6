package jsonrow

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// maxFlat bounds the members that are compared with each other.
const maxFlat = 128

// splitFlat takes apart the commonest objects, in under half of the decoder's time: those without nested
// values, escapes and exponents. It judges nothing; whatever it does not take is left to the decoder.
func splitFlat(members []Member, text []byte) (_ []Member, ok bool) {
	if len(text) == 0 || text[0] != '{' || !utf8.Valid(text) {
		return members, false
	}
	var hashes uint64
	for at := 0; len(members) < maxFlat; {
		start := skipSpace(text, at+1)
		end := endOfString(text, start)
		if end <= start+2 || end == len(text) || text[end] != ':' {
			break
		}
		name := text[start+1 : end-1]
		hash := uint64(1) << ((uint(len(name))*7 + uint(name[0])*3 + uint(name[len(name)-1])) % 64)
		if hashes&hash != 0 && hasName(members, name) {
			break
		}
		hashes |= hash
		start = skipSpace(text, end+1)
		if at = endOfScalar(text, start); at <= start || at == len(text) {
			break
		}
		if members = append(members, Member{name, text[start:at]}); text[at] != ',' {
			return members, text[at] == '}' && skipSpace(text, at+1) == len(text)
		}
	}
	return members, false
}

func hasName(members []Member, name []byte) bool {
	for i := range members {
		if string(members[i].Name) == string(name) {
			return true
		}
	}
	return false
}

func skipSpace(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\r' || text[at] == '\t') {
		at++
	}
	return at
}

// endOfString, like endOfScalar, returns the position after the value, or 0.
func endOfString(text []byte, at int) int {
	if at == len(text) || text[at] != '"' {
		return 0
	}
	// Eight bytes at a time: the lowest bit that is set marks the first quote, backslash or control character.
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at++; at+8 <= len(text); at += 8 {
		w := binary.LittleEndian.Uint64(text[at:])
		if found := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs; found != 0 {
			at += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for ; at < len(text) && text[at] >= ' ' && text[at] != '\\'; at++ {
		if text[at] == '"' {
			return at + 1
		}
	}
	return 0
}

func endOfScalar(text []byte, at int) int {
	switch rest := text[at:]; {
	case len(rest) == 0:
		return 0
	case rest[0] == '"':
		return endOfString(text, at)
	case len(rest) >= 4 && (string(rest[:4]) == "null" || string(rest[:4]) == "true"):
		return at + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return at + 5
	case rest[0] == '-':
		at++
	}
	end := endOfDigits(text, at)
	if end > at+1 && text[at] == '0' {
		return 0
	} else if end > 0 && end < len(text) && text[end] == '.' {
		return endOfDigits(text, end+1)
	}
	return end
}

func endOfDigits(text []byte, at int) int {
	end := at
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end == at {
		return 0
	}
	return end
}
