package jsonrow

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Inference learns columns from objects. Its columns have a place for every field that it was shown,
// and those that it adds hold every value: boolean, bigint, numeric, text for strings whatever they look
// like and for nothing but nulls, and jsonb for nested values and for values of several sorts.
type Inference struct {
	splitter Splitter
	known    []batch.Field
	matcher  *matcher
	fields   []*field
	byName   map[string]*field
	byFold   map[string]*spellings
	objects  int
}

type field struct {
	name      string
	kind      batch.Kind // 0 until it has a value
	spellings *spellings
}

// spellings are the names that have one Fold. They share a column unless an object had two of them.
type spellings struct {
	lastObject int
	apart      bool
}

// NewInference starts from known columns, which may be none. Their order and types never change.
func NewInference(known []batch.Field) *Inference {
	return &Inference{known: known, matcher: newMatcher(known, false), byName: map[string]*field{}, byFold: map[string]*spellings{}}
}

// Add learns from an object. After an error it has learned nothing.
func (in *Inference) Add(object []byte) error {
	members, err := in.splitter.Members(object)
	if err != nil {
		return err
	}
	return in.AddMembers(members)
}

// AddMembers is Add for an object that has been taken apart.
func (in *Inference) AddMembers(members []Member) error {
	if len(in.known)+len(in.fields)+len(members) > batch.MaxFields {
		return fmt.Errorf("the objects have too many different fields; a table has at most %d columns", batch.MaxFields)
	} else if slices.ContainsFunc(members, func(m Member) bool { return len(m.Name) == 0 }) {
		return errNoName
	}
	in.objects++
	for _, member := range members {
		f := in.byName[string(member.Name)]
		if f == nil {
			f = in.newField(string(member.Name))
		}
		f.kind = wider(f.kind, kindOf(member.Value))
		f.spellings.apart = f.spellings.apart || f.spellings.lastObject == in.objects
		f.spellings.lastObject = in.objects
	}
	return nil
}

func (in *Inference) newField(name string) *field {
	folded := Fold(name)
	if in.byFold[folded] == nil {
		in.byFold[folded] = &spellings{apart: in.matcher.folded[folded] == none}
	}
	f := &field{name: name, spellings: in.byFold[folded]}
	in.fields, in.byName[name] = append(in.fields, f), f
	return f
}

// Columns returns the known columns and then the new ones, in the order in which they were met. Seen
// says for each whether any object had it.
func (in *Inference) Columns() (columns []batch.Field, seen []bool) {
	columns, seen = slices.Clone(in.known), make([]bool, len(in.known))
	shared := map[*spellings]int{}
	for _, f := range in.fields {
		if known := in.matcher.find(f.name); known.exact || known.column != none && !f.spellings.apart {
			seen[known.column] = true
		} else if i, ok := shared[f.spellings]; ok && !f.spellings.apart {
			columns[i].Kind = wider(columns[i].Kind, f.kind)
		} else {
			shared[f.spellings] = len(columns)
			columns, seen = append(columns, batch.Col(f.name, f.kind)), append(seen, true)
		}
	}
	for i := range columns {
		if columns[i].Kind == 0 {
			columns[i].Kind = batch.Varchar
		}
	}
	return columns, seen
}

// maxExponent covers every float. A number beyond it would be mostly zeros as a numeric.
const maxExponent = 400

func kindOf(value []byte) batch.Kind {
	if value == nil {
		return 0
	}
	switch value[0] {
	case 'n':
		return 0
	case '"':
		return batch.Varchar
	case 't', 'f':
		return batch.Boolean
	case '{', '[', documentMark:
		return batch.JSONB
	}
	if e := bytes.IndexAny(value, "eE"); e >= 0 {
		if exponent, err := strconv.Atoi(string(value[e+1:])); err != nil || exponent > maxExponent || exponent < -maxExponent {
			return batch.JSONB
		}
	} else if bytes.IndexByte(value, '.') < 0 {
		if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return batch.Int64
		}
	}
	return batch.Decimal
}

func wider(a, b batch.Kind) batch.Kind {
	switch {
	case a == b || a == 0 || b == 0:
		return max(a, b)
	case min(a, b) == batch.Int64 && max(a, b) == batch.Decimal:
		return batch.Decimal
	}
	return batch.JSONB
}
