// Package keys says where a row belongs in a Hudi table: its record key, its partition and its bucket. All
// three are spelled as the key generators and the simple bucket index of Hudi 0.15 spell them, and a row
// that those would confuse with another is refused.
package keys

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
)

// Layout is what decides a row's place and fate. It is fixed when a table is made. Names are Avro's.
type Layout struct {
	// Key is empty, and Buckets 0, in a table that is only appended to.
	Key        []string
	Buckets    int
	Precombine string
	Partition  []string
	// HiveStyle puts NAME= before a partition's value, and Escaped has it percent-encoded.
	HiveStyle, Escaped bool
}

// String is equal for two layouts just if they are.
func (l Layout) String() string {
	return fmt.Sprintf("key %v in %d buckets, precombine %q, partitions %v, hive-style %t, escaped %t", l.Key, l.Buckets, l.Precombine, l.Partition, l.HiveStyle, l.Escaped)
}

// Roams reports whether a key can move from one partition to another.
func (l Layout) Roams() bool {
	return len(l.Key) > 0 && slices.ContainsFunc(l.Partition, func(name string) bool { return !slices.Contains(l.Key, name) })
}

// Fault says why a row has no place.
type Fault struct {
	Column string
	Reason error
}

// Speller reads rows of one schema.
type Speller struct {
	layout         Layout
	key, partition []part
	value          []byte
}

type part struct {
	name   string
	sent   string
	column int
	spell  spelling
	// joint is what comes before the value in a key of several parts.
	joint []byte
}

// NewSpeller fails if the columns lack one of the layout's, or have one of a type that cannot serve there.
func NewSpeller(layout Layout, table *schema.Schema, columns []batch.Field) (s *Speller, err error) {
	s = &Speller{layout: layout}
	if s.key, err = partsOf(layout.Key, table, columns, "the key", keySpelling); err != nil {
		return nil, err
	}
	if s.partition, err = partsOf(layout.Partition, table, columns, "a partition", partitionSpelling); err != nil {
		return nil, err
	}
	if layout.Precombine != "" {
		i, stored, err := locate(layout.Precombine, table, columns, "the precombine field")
		if err != nil {
			return nil, err
		}
		if kind := columns[i].Kind; Ranking(stored.Kind) == nil || stored.Kind == batch.Varchar && kind != batch.Varchar {
			return nil, abi.Errorf(abi.TargetMismatch, "column %q is a %s, which cannot be the precombine field", columns[i].Name, kind)
		}
	}
	return s, nil
}

func locate(name string, table *schema.Schema, columns []batch.Field, role string) (int, *schema.Field, error) {
	i := slices.IndexFunc(columns, func(c batch.Field) bool { return schema.Name(c.Name) == name })
	if i < 0 || table.Find(name) == nil {
		return 0, nil, abi.Errorf(abi.TargetMismatch, "the table needs column %q for %s, and the sink does not have it", name, role)
	}
	return i, table.Find(name), nil
}

func partsOf(names []string, table *schema.Schema, columns []batch.Field, role string, choose func(batch.Kind, *schema.Field) spelling) (parts []part, err error) {
	for _, name := range names {
		i, stored, err := locate(name, table, columns, role)
		if err != nil {
			return nil, err
		}
		p := part{name: name, sent: columns[i].Name, column: i, spell: choose(columns[i].Kind, stored), joint: []byte("," + name + ":")}
		if p.spell == nil {
			return nil, abi.Errorf(abi.TargetMismatch, "column %q is a %s, which cannot be part of %s in Hudi", p.sent, columns[i].Kind, role)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// What a key of several parts has for a NULL and for an empty string.
const (
	nullPart  = "__null__"
	emptyPart = "__empty__"
)

var errNoKey = errors.New("a Hudi record key cannot be all NULL or empty")

// AppendKey appends the row's record key: the value of a single column, or NAME:VALUE,NAME:VALUE.
func (s *Speller) AppendKey(dst []byte, row batch.Row) ([]byte, *Fault) {
	filled := false
	for i := range s.key {
		p := &s.key[i]
		if len(s.key) > 1 {
			dst = append(dst, p.joint[1-min(i, 1):]...)
		}
		column, start := row.Batch.Column(p.column), len(dst)
		if column.IsNull(row.Index) {
			dst = append(dst, nullPart...)
			continue
		}
		dst = p.spell(dst, column, row.Index)
		switch value := dst[start:]; {
		case len(value) == 0:
			dst = append(dst, emptyPart...)
		case len(s.key) > 1 && (string(value) == nullPart || string(value) == emptyPart):
			return dst, &Fault{p.sent, fmt.Errorf("in a Hudi record key, %s stands for a missing value", string(value))}
		case i+1 < len(s.key) && bytes.Contains(value, s.key[i+1].joint):
			return dst, &Fault{p.sent, fmt.Errorf("the value holds %q, so its Hudi record key could be another row's", s.key[i+1].joint)}
		default:
			filled = true
		}
	}
	if !filled {
		return dst, &Fault{s.key[0].sent, errNoKey}
	}
	return dst, nil
}
