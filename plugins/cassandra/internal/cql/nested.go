package cql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
)

var errNullElement = errors.New("it has a NULL, which a collection or a vector of Cassandra cannot")

func toNested(from batch.Type, to Type, key bool) (Encoder, error) {
	switch elements := from.Kind == batch.List || from.Kind == batch.Vector; {
	case elements && to.Name == "vector":
		return toVector(from, to, key)
	case elements && to.Name == "set" && key:
		return nil, fmt.Errorf("%s is not supported in a key, where lists that differ only in their order would become one", to.Text)
	case elements && (to.Name == "list" || to.Name == "set"):
		return toCollection(from.Fields, to, key)
	case from.Kind == batch.Map && to.Name == "map":
		return toCollection(from.Fields[0].Fields, to, key)
	case from.Kind == batch.Struct && (to.Name == "tuple" || to.Name == UserDefined):
		return toFields(from, to, key)
	}
	return nil, nil
}

// part returns the encoder of an element or a field.
func part(from batch.Type, to Type, key bool) (Encoder, error) {
	// The server sorts a set or a map only if that is the whole column. One inside stays as it is sent.
	if (to.Name == "set" || to.Name == "map") && order(to.Params[0].Name) == nil {
		return nil, fmt.Errorf("%s inside another type is not supported, since the connector cannot sort %s as the server does", to.Text, to.Params[0].Text)
	}
	return NewEncoder(from, to, key)
}

// order returns how the server compares values of a type, or nil.
func order(name string) func(a, b []byte) int {
	switch name {
	case "text", "ascii", "blob", "inet", "boolean", "date", "time":
		return bytes.Compare
	case "tinyint", "smallint", "int", "bigint", "timestamp":
		return func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) }
	}
	return nil
}

// appendSized appends a slot after its length, which is -1 for NULL.
func appendSized(dst []byte, e Encoder, c *batch.Column, i int) (_ []byte, err error) {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if c == nil || c.IsNull(i) {
		return dst, nil
	}
	start := len(dst)
	if dst, err = e(dst, c, i); err == nil {
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, err
}

// toCollection takes the one part of a list's or a set's entries, or the two of a map's.
func toCollection(from []batch.Field, to Type, key bool) (_ Encoder, err error) {
	encoders, distinct := make([]Encoder, len(from)), to.Name != "list"
	for n := range from {
		if encoders[n], err = part(from[n].Type, to.Params[n], key || distinct && n == 0); err != nil {
			return nil, err
		}
	}
	compare := order(to.Params[0].Name)
	if compare == nil {
		compare = bytes.Compare // which finds equal ones, and gives equal collections equal bytes
	}
	return func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		first, end := c.Elements(i)
		dst = binary.BigEndian.AppendUint32(dst, uint32(end-first))
		var starts []int
		for e := first; e < end; e++ {
			if distinct {
				starts = append(starts, len(dst))
			}
			for n, encoder := range encoders {
				column := c.Child(0)
				if len(encoders) == 2 {
					column = column.Child(n)
				}
				if column.IsNull(e) {
					return nil, errNullElement
				} else if dst, err = appendSized(dst, encoder, column, e); err != nil {
					return nil, err
				}
			}
		}
		return dst, sortEntries(dst, starts, compare)
	}, nil
}

// sortEntries sorts, in place, the entries that end data by their first part.
func sortEntries(data []byte, starts []int, compare func(a, b []byte) int) error {
	if len(starts) < 2 {
		return nil
	}
	rest, entries := slices.Clone(data[starts[0]:]), make([][]byte, len(starts))
	for n := len(starts) - 1; n >= 0; n-- {
		rest, entries[n] = rest[:starts[n]-starts[0]], rest[starts[n]-starts[0]:]
	}
	byFirst := func(a, b []byte) int {
		return compare(a[4:4+binary.BigEndian.Uint32(a)], b[4:4+binary.BigEndian.Uint32(b)])
	}
	slices.SortFunc(entries, byFirst)
	at := starts[0]
	for n, entry := range entries {
		if n > 0 && byFirst(entries[n-1], entry) == 0 {
			return errors.New("it has an element or a key twice, and a set or a map would keep only one")
		}
		at += copy(data[at:], entry)
	}
	return nil
}

func toVector(from batch.Type, to Type, key bool) (Encoder, error) {
	if !slices.Contains([]string{"float", "double", "int", "bigint"}, to.Params[0].Name) {
		return nil, fmt.Errorf("%s is not supported, only vectors of float, double, int and bigint", to.Text)
	} else if from.Kind == batch.Vector && from.Dimension != to.Dimension {
		return nil, nil
	}
	element, err := NewEncoder(from.Fields[0].Type, to.Params[0], key)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		first, end := c.Elements(i)
		if end-first != to.Dimension {
			return nil, fmt.Errorf("it has %d elements, and the column is %s", end-first, to.Text)
		}
		for e := first; e < end && err == nil; e++ {
			if c.Child(0).IsNull(e) {
				return nil, errNullElement
			}
			dst, err = element(dst, c.Child(0), e)
		}
		return dst, err
	}, nil
}

// toFields fills a tuple by position, and a user-defined type by name.
func toFields(from batch.Type, to Type, key bool) (_ Encoder, err error) {
	if to.Name == "tuple" && len(from.Fields) != len(to.Params) {
		return nil, nil
	}
	sources, encoders := make([]int, len(to.Params)), make([]Encoder, len(to.Params))
	for source, field := range from.Fields {
		n := source
		if to.Name == UserDefined {
			if n = slices.Index(to.Fields, field.Name); n < 0 || encoders[n] != nil {
				return nil, fmt.Errorf("%s has no field for %q", to.Text, field.Name)
			}
		}
		if encoders[n], err = part(field.Type, to.Params[n], key); err != nil {
			return nil, err
		}
		sources[n] = source
	}
	// Fields at the end may be left out. A key's bytes then stay the same when its type gains one.
	for len(encoders) > 1 && encoders[len(encoders)-1] == nil {
		encoders = encoders[:len(encoders)-1]
	}
	return func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		for n := 0; n < len(encoders) && err == nil; n++ {
			var field *batch.Column
			if encoders[n] != nil {
				field = c.Child(sources[n])
			}
			dst, err = appendSized(dst, encoders[n], field, i)
		}
		return dst, err
	}, nil
}
