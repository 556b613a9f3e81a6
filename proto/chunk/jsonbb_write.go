package chunk

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// jsonbbWriter turns JSON text into a jsonbb document. As in RisingWave, keys are sorted, the last
// of equal keys wins, and a number that is no 64-bit integer becomes the nearest float64.
type jsonbbWriter struct {
	buf []byte
	// The values of the arrays and objects that are still open, innermost last.
	elements []jsonbbEntry
	members  []jsonbbMember
}

// jsonbbEntry is an entry whose offset still counts from the start of the buffer.
type jsonbbEntry struct {
	kind uint32
	at   int
}

type jsonbbMember struct {
	key, value jsonbbEntry
	end        int // of the two payloads, which start at key.at
}

// column makes buf the document of the slots from..to.
func (w *jsonbbWriter) column(c *batch.Column, from, to int) error {
	w.buf = w.buf[:0]
	for slot := from; slot < to; slot++ {
		entry, err := w.slot(c, slot)
		if err != nil {
			return atSlot(slot, err)
		}
		w.elements = append(w.elements, entry)
	}
	w.entry(w.endArray(0, 0), 0)
	if len(w.buf) >= 1<<jsonbbOffsetBits {
		return errors.New("the jsonb values are too large for one chunk")
	}
	return nil
}

func (w *jsonbbWriter) slot(c *batch.Column, i int) (jsonbbEntry, error) {
	if c.IsNull(i) {
		return jsonbbEntry{kind: jsonbbNull}, nil
	}
	text := c.Bytes(i)
	if _, err := checkJSON(text); err != nil {
		return jsonbbEntry{}, err
	}
	t := tokens{text}
	return w.value(t.next(), &t)
}

// value appends the payload of the value that starts with token.
func (w *jsonbbWriter) value(token []byte, t *tokens) (entry jsonbbEntry, err error) {
	start := len(w.buf)
	switch token[0] {
	case 'n':
		return jsonbbEntry{kind: jsonbbNull}, nil
	case 'f':
		return jsonbbEntry{kind: jsonbbFalse}, nil
	case 't':
		return jsonbbEntry{kind: jsonbbTrue}, nil
	case '"':
		w.buf, err = appendUnquoted(le.AppendUint32(w.buf, 0), token)
		le.PutUint32(w.buf[start:], uint32(len(w.buf)-start-4))
		return jsonbbEntry{jsonbbString, start}, err
	case '[':
		first := len(w.elements)
		for token = t.next(); token[0] != ']'; token = t.next() {
			if entry, err = w.value(token, t); err != nil {
				return entry, err
			}
			w.elements = append(w.elements, entry)
		}
		return w.endArray(start, first), nil
	case '{':
		return w.object(t)
	}
	return jsonbbEntry{jsonbbNumber, start}, w.number(string(token))
}

func (w *jsonbbWriter) number(text string) error {
	if !strings.ContainsAny(text, ".eE") && text != "-0" {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			tag := intTag(n)
			w.buf = le.AppendUint64(append(w.buf, tag), uint64(n))[:len(w.buf)+1+int(tag)]
			return nil
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			w.buf = le.AppendUint64(append(w.buf, tagUint64), n)
			return nil
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf("the JSON number %.40s is beyond a float64, which is all that a chunk can hold", text)
	}
	w.buf = le.AppendUint64(append(w.buf, tagFloat64), math.Float64bits(f))
	return nil
}

func intTag(n int64) byte {
	switch n {
	case 0:
		return tagZero
	case int64(int8(n)):
		return tagInt8
	case int64(int16(n)):
		return tagInt16
	case int64(int32(n)):
		return tagInt32
	}
	return tagInt64
}

// entry appends an entry of the container that starts at start.
func (w *jsonbbWriter) entry(e jsonbbEntry, start int) {
	if e.kind == jsonbbNull || e.kind == jsonbbFalse || e.kind == jsonbbTrue {
		e.at = start
	}
	w.buf = le.AppendUint32(w.buf, e.kind<<jsonbbOffsetBits|uint32(e.at-start))
}

func (w *jsonbbWriter) endContainer(kind uint32, start, count int) jsonbbEntry {
	w.buf = le.AppendUint32(w.buf, uint32(count))
	w.buf = le.AppendUint32(w.buf, uint32(len(w.buf)+4-start))
	return jsonbbEntry{kind, len(w.buf)}
}

func (w *jsonbbWriter) endArray(start, first int) jsonbbEntry {
	elements := w.elements[first:]
	w.elements = w.elements[:first]
	for _, e := range elements {
		w.entry(e, start)
	}
	return w.endContainer(jsonbbArray, start, len(elements))
}

func (w *jsonbbWriter) object(t *tokens) (entry jsonbbEntry, err error) {
	start, first := len(w.buf), len(w.members)
	for token := t.next(); token[0] != '}'; token = t.next() {
		var m jsonbbMember
		if m.key, err = w.value(token, t); err != nil {
			return entry, err
		}
		if m.value, err = w.value(t.next(), t); err != nil {
			return entry, err
		}
		m.end = len(w.buf)
		w.members = append(w.members, m)
	}
	members := w.members[first:]
	w.members = w.members[:first]
	// Of equal keys the last is sorted first, which is the one that CompactFunc keeps.
	slices.Reverse(members)
	slices.SortStableFunc(members, w.compareKeys)
	unique := slices.CompactFunc(members, func(a, b jsonbbMember) bool { return w.compareKeys(a, b) == 0 })
	if len(unique) < len(members) {
		w.closeGaps(start, unique)
	}
	for _, m := range unique {
		w.entry(m.key, start)
		w.entry(m.value, start)
	}
	return w.endContainer(jsonbbObject, start, len(unique)), nil
}

func (w *jsonbbWriter) compareKeys(a, b jsonbbMember) int {
	key := func(at int) []byte { return w.buf[at+4:][:le.Uint32(w.buf[at:])] }
	return bytes.Compare(key(a.key.at), key(b.key.at))
}

// closeGaps removes the payloads of the members that were dropped from the object at start.
func (w *jsonbbWriter) closeGaps(start int, members []jsonbbMember) {
	slices.SortFunc(members, func(a, b jsonbbMember) int { return a.key.at - b.key.at })
	end := start
	for i := range members {
		m := &members[i]
		shift := m.key.at - end
		end += copy(w.buf[end:], w.buf[m.key.at:m.end])
		m.key.at -= shift
		m.value.at -= shift
	}
	w.buf = w.buf[:end]
	slices.SortFunc(members, w.compareKeys)
}
