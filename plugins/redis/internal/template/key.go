package template

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

var errNull = errors.New("NULL cannot be part of a Redis name, where it could not be told from the text NULL")

// Key is a template that gives different values different texts, or refuses them.
//
// It keeps no record of earlier keys. Instead it takes only texts that can be read back in one way: slots
// are cut off from the right as long as their types make that certain, the others from the left, and
// one slot in between takes whatever remains.
type Key struct{ *Template }

// AsKey returns why no row's key could be read back, if so.
func (t *Template) AsKey(schema *batch.Schema) (Key, error) {
	key := Key{&Template{head: t.head, slots: slices.Clone(t.slots)}}
	slots, between := key.slots, len(t.slots)-1
	for between > 0 && slots[between].beginsClearly(slots[between-1].tail) {
		between--
	}
	for i := range max(between, 0) {
		if slots[i].guarded = !slots[i].endsClearly(); slots[i].guarded && slots[i].tail == "" {
			return Key{}, fmt.Errorf("different keys could give the same text, since nothing parts {%s} from {%s}; put a separator between them",
				schema.Columns[slots[i].column].Name, schema.Columns[slots[i+1].column].Name)
		}
	}
	return key, nil
}

func (s *slot) beginsClearly(before string) bool {
	g, known := grammars[s.kind]
	return known && before != "" && strings.IndexByte(g.alphabet, before[len(before)-1]) < 0
}

func (s *slot) endsClearly() bool {
	g, known := grammars[s.kind]
	return known && (g.continues == "" || s.tail != "" && strings.IndexByte(g.continues, s.tail[0]) < 0)
}

// Append fills the template, or returns the column for which it cannot and why.
func (k Key) Append(dst []byte, row batch.Row, texts Texts) (filled []byte, column int, reason error) {
	dst = append(dst, k.head...)
	for i := range k.slots {
		s, start := &k.slots[i], len(dst)
		text := texts(s.column)
		if text == nil {
			return dst, s.column, errNull
		}
		dst = append(s.appendValue(dst, row, numbers.Canonical(s.kind, text)), s.tail...)
		if end := len(dst) - len(s.tail); s.guarded && bytes.Index(dst[start:], dst[end:]) != end-start {
			return dst, s.column, fmt.Errorf("it runs into the %q that follows it in key_format, so another key could give the same text; choose a separator that it never holds", s.tail)
		}
	}
	return dst, 0, nil
}
