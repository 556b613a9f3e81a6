package chunk

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi/encode"
)

// In jsonbb, RisingWave's binary JSON, an entry is 3 bits of kind and 29 of offset. A container is
// the payloads of its values, their entries, their count and its own size. An entry's offset counts
// from the start of the container that holds it, and points past the end of a container and at the
// start of any other payload. A document is a payload and its entry.
const (
	jsonbbNull = iota
	jsonbbString
	jsonbbNumber
	jsonbbFalse
	jsonbbTrue
	jsonbbArray
	jsonbbObject

	jsonbbOffsetBits = 29
)

// The tags that lead a number. Their low four bits are the size of what follows.
const (
	tagZero    = 0x00
	tagInt8    = 0x01
	tagInt16   = 0x02
	tagInt32   = 0x04
	tagInt64   = 0x08
	tagUint64  = 0x18
	tagFloat64 = 0x28
)

var (
	errJSONBBOutside = errors.New("a jsonb entry points outside its container")
	errJSONBBUnused  = errors.New("a jsonb container has bytes that no entry points at")

	jsonbbLiterals = [...]string{jsonbbNull: "null", jsonbbFalse: "false", jsonbbTrue: "true"}
)

type jsonbbValue struct {
	kind    uint32
	payload []byte
}

// jsonbbReader turns jsonbb into the text that RisingWave and Postgres print: {"a": [1, 2]}.
//
// It demands that the payloads of a container's entries add up to exactly the room they have. That
// bounds the work and the output by the size of the input, however entries alias. It also means
// that no document reads both with and without oldNumbers, unless it has no numbers.
type jsonbbReader struct {
	// oldNumbers selects the tags of jsonbb 0.1, which are all followed by 8 bytes.
	oldNumbers bool
}

func (r jsonbbReader) root(document []byte) (jsonbbValue, error) {
	size := len(document) - 4
	if size < 0 {
		return jsonbbValue{}, errors.New("the jsonb document is cut short")
	}
	v, err := r.value(document[:size], le.Uint32(document[size:]))
	if err == nil && len(v.payload) != size {
		err = errJSONBBUnused
	}
	return v, err
}

// value finds an entry's payload among the payloads of its container.
func (r jsonbbReader) value(payloads []byte, entry uint32) (jsonbbValue, error) {
	kind, at, room := entry>>jsonbbOffsetBits, int64(entry&(1<<jsonbbOffsetBits-1)), int64(len(payloads))
	from, to := at, int64(-1)
	switch kind {
	case jsonbbNull, jsonbbFalse, jsonbbTrue:
		return jsonbbValue{kind: kind}, nil
	case jsonbbString:
		if at+4 <= room {
			to = at + 4 + int64(le.Uint32(payloads[at:]))
		}
	case jsonbbNumber:
		if at < room {
			tag, ok := r.numberTag(payloads[at])
			if !ok {
				return jsonbbValue{}, fmt.Errorf("a jsonb number has the unknown tag %#02x", payloads[at])
			}
			to = at + 1 + int64(tag&15)
		}
	case jsonbbArray, jsonbbObject:
		if 8 <= at && at <= room {
			from, to = at-int64(le.Uint32(payloads[at-4:])), at
		}
	default:
		return jsonbbValue{}, fmt.Errorf("a jsonb entry has the unknown kind %d", kind)
	}
	if from < 0 || to < from || to > room {
		return jsonbbValue{}, errJSONBBOutside
	}
	return jsonbbValue{kind, payloads[from:to]}, nil
}

func (r jsonbbReader) numberTag(tag byte) (current byte, ok bool) {
	if r.oldNumbers {
		return [...]byte{1: tagUint64, 2: tagInt64, 3: tagFloat64}[tag&3], 1 <= tag && tag <= 3
	}
	switch tag {
	case tagZero, tagInt8, tagInt16, tagInt32, tagInt64, tagUint64, tagFloat64:
		return tag, true
	}
	return 0, false
}

// parts takes a container apart. An object has two entries for each member.
func (v jsonbbValue) parts() (payloads, entries []byte, err error) {
	end := int64(len(v.payload)) - 8
	if end < 0 {
		return nil, nil, errors.New("a jsonb container is cut short")
	}
	count := int64(le.Uint32(v.payload[end:]))
	start := end - 4*count
	if v.kind == jsonbbObject {
		start -= 4 * count
	}
	if start < 0 {
		return nil, nil, fmt.Errorf("a jsonb container of %d bytes claims %d values", len(v.payload), count)
	}
	return v.payload[:start], v.payload[start:end], nil
}

// checkEntry is check for an entry of a container that has so many bytes not yet accounted for.
func (r jsonbbReader) checkEntry(payloads []byte, entry uint32, unused *int, depth int) (size int, err error) {
	v, err := r.value(payloads, entry)
	if err != nil {
		return 0, err
	}
	if *unused -= len(v.payload); *unused < 0 {
		return 0, errors.New("the entries of a jsonb container overlap")
	}
	return r.check(v, depth)
}

// check returns the size of what appendText appends for a value inside depth containers.
func (r jsonbbReader) check(v jsonbbValue, depth int) (size int, err error) {
	switch v.kind {
	case jsonbbString:
		if !utf8.Valid(v.payload[4:]) {
			return 0, errNotUTF8
		}
		return quotedSize(v.payload[4:]), nil
	case jsonbbNumber:
		var buf [32]byte
		text := r.appendNumber(buf[:0], v.payload)
		if !isDigits(string(text[len(text)-1:])) {
			return 0, errors.New("a jsonb number is not finite")
		}
		return len(text), nil
	case jsonbbArray, jsonbbObject:
		return r.checkContainer(v, depth)
	}
	return len(jsonbbLiterals[v.kind]), nil
}

func (r jsonbbReader) checkContainer(v jsonbbValue, depth int) (size int, err error) {
	if depth == maxJSONDepth {
		return 0, errTooDeep
	}
	payloads, entries, err := v.parts()
	if err != nil {
		return 0, err
	}
	var lastKey []byte
	unused := len(payloads)
	for at := 0; at < len(entries); at += 4 {
		entry := le.Uint32(entries[at:])
		text, err := r.checkEntry(payloads, entry, &unused, depth+1)
		if err != nil {
			return 0, err
		}
		size += text + 2 // and a separator, or after the last one the brackets
		if v.kind == jsonbbArray || at%8 != 0 {
			continue
		}
		key, _ := r.value(payloads, entry)
		if key.kind != jsonbbString {
			return 0, errors.New("a key of a jsonb object is not a string")
		}
		if at > 0 && bytes.Compare(lastKey, key.payload[4:]) >= 0 {
			return 0, errors.New("the keys of a jsonb object are repeated or out of order")
		}
		lastKey = key.payload[4:]
	}
	if unused > 0 {
		return 0, errJSONBBUnused
	}
	return max(size, 2), nil
}

// quotedSize returns the size of what encode.AppendJSONString appends.
func quotedSize(text []byte) int {
	size := len(text) + 2
	for _, b := range text {
		switch {
		case b > '\\':
		case b == '"' || b == '\\' || b == '\b' || b == '\f' || b == '\n' || b == '\r' || b == '\t':
			size++
		case b < ' ':
			size += 5
		}
	}
	return size
}

func (r jsonbbReader) appendEntry(dst, payloads []byte, entry uint32) []byte {
	v, _ := r.value(payloads, entry)
	return r.appendText(dst, v)
}

// appendText appends a value that has passed check.
func (r jsonbbReader) appendText(dst []byte, v jsonbbValue) []byte {
	brackets := "[]"
	switch v.kind {
	case jsonbbString:
		text := v.payload[4:]
		return encode.AppendJSONString(dst, unsafe.String(unsafe.SliceData(text), len(text)))
	case jsonbbNumber:
		return r.appendNumber(dst, v.payload)
	case jsonbbNull, jsonbbFalse, jsonbbTrue:
		return append(dst, jsonbbLiterals[v.kind]...)
	case jsonbbObject:
		brackets = "{}"
	}
	payloads, entries, _ := v.parts()
	dst = append(dst, brackets[0])
	for at := 0; at < len(entries); at += 4 {
		switch {
		case v.kind == jsonbbObject && at%8 != 0:
			dst = append(dst, ':', ' ')
		case at > 0:
			dst = append(dst, ',', ' ')
		}
		dst = r.appendEntry(dst, payloads, le.Uint32(entries[at:]))
	}
	return append(dst, brackets[1])
}

func (r jsonbbReader) appendNumber(dst, payload []byte) []byte {
	var n int64
	switch tag, _ := r.numberTag(payload[0]); tag {
	case tagInt8:
		n = int64(int8(payload[1]))
	case tagInt16:
		n = int64(int16(le.Uint16(payload[1:])))
	case tagInt32:
		n = int64(int32(le.Uint32(payload[1:])))
	case tagInt64:
		n = int64(le.Uint64(payload[1:]))
	case tagUint64:
		return strconv.AppendUint(dst, le.Uint64(payload[1:]), 10)
	case tagFloat64:
		return encode.AppendFloat(dst, math.Float64frombits(le.Uint64(payload[1:])), 64)
	}
	return strconv.AppendInt(dst, n, 10)
}
