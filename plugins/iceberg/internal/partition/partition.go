package partition

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// Types returns the type of each of a partition's values.
func Types(spec table.Spec, fields map[int]table.Path) ([]table.Type, error) {
	types := make([]table.Type, len(spec.Fields))
	for i, f := range spec.Fields {
		t, err := transformOf(f, fields)
		if err != nil {
			return nil, err
		}
		types[i] = t.result
	}
	return types, nil
}

func transformOf(f table.SpecField, fields map[int]table.Path) (transform, error) {
	source := fields[f.Source]
	if source == nil && f.Transform == "void" {
		return transform{result: table.Type{Kind: table.Int}}, nil
	} else if source == nil || source.Repeated() {
		return transform{}, abi.Errorf(abi.TargetMismatch, "the partition field %q has no column to come from", f.Name)
	}
	t, err := newTransform(f.Transform, source.Field().Type)
	if err != nil {
		return t, abi.Errorf(abi.TargetMismatch, "the partition field %q, of column %q: %w", f.Name, source, err)
	}
	return t, nil
}

// Source is where a sink's rows hold a field of the table.
type Source struct {
	// Path has the position of a column, and then of a field in each struct.
	Path []int
	Kind batch.Kind
}

// Rule finds the partitions of a sink's rows.
type Rule struct {
	fields []field
	value  []byte
}

type field struct {
	transform
	name, column string
	// path is nil if the value is always NULL.
	path []int
	read Reader
}

// NewRule takes the table's fields and the sink's sources for them, by id.
func NewRule(spec table.Spec, fields map[int]table.Path, sources map[int]Source) (*Rule, error) {
	r := &Rule{}
	for _, f := range spec.Fields {
		t, err := transformOf(f, fields)
		if err != nil {
			return nil, err
		}
		made := field{transform: t, name: f.Transform}
		if source, ok := sources[f.Source]; ok && t.apply != nil {
			path := fields[f.Source]
			made.column, made.path, made.read = path[0].Name, source.Path, NewReader(source.Kind, path.Field().Type)
			if made.read == nil {
				return nil, abi.Errorf(abi.TargetMismatch, "column %q: a partition cannot come from the type %s, stored as %s", path, source.Kind, path.Field().Type)
			}
		}
		r.fields = append(r.fields, made)
	}
	return r, nil
}

// Columns returns the positions of the columns that decide a partition.
func (r *Rule) Columns() (columns []int) {
	for _, f := range r.fields {
		if f.path != nil {
			columns = append(columns, f.path[0])
		}
	}
	return columns
}

// A key has one of these for each field. A value follows present, after its length.
const (
	null byte = iota
	present
	unfit
)

// AppendKey appends bytes that are equal for two rows just if their partition is.
func (r *Rule) AppendKey(dst []byte, row batch.Row) []byte {
	for i := range r.fields {
		f := &r.fields[i]
		c := f.columnOf(row)
		if c == nil {
			dst = append(dst, null)
			continue
		}
		start, ok := len(dst), false
		if r.value, ok = f.read(r.value[:0], c, row.Index); ok {
			dst, ok = f.apply(append(dst, present, 0, 0, 0, 0), r.value)
		}
		if ok {
			le.PutUint32(dst[start+1:], uint32(len(dst)-start-5))
		} else {
			dst = append(dst[:start], unfit)
		}
	}
	return dst
}

// columnOf returns nil for NULL.
func (f *field) columnOf(row batch.Row) (c *batch.Column) {
	for depth, position := range f.path {
		if depth == 0 {
			c = row.Batch.Column(position)
		} else {
			c = c.Child(position)
		}
		if c.IsNull(row.Index) {
			return nil
		}
	}
	return c
}

// Unfit says why rows have no partition.
type Unfit struct {
	Column string
	Reason error
}

// Values returns the partition that a key stands for.
func (r *Rule) Values(key string) ([][]byte, *Unfit) {
	values, rest := make([][]byte, len(r.fields)), []byte(key)
	for i, f := range r.fields {
		switch rest[0] {
		case unfit:
			return nil, &Unfit{f.column, fmt.Errorf("its partition, by %s, is outside the range of %s", f.name, f.result)}
		case present:
			end := 5 + le.Uint32(rest[1:])
			values[i], rest = rest[5:end], rest[end:]
		default:
			rest = rest[1:]
		}
	}
	return values, nil
}
