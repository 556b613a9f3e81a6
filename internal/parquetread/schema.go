package parquetread

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// maxDepth keeps levels within a byte.
const maxDepth = 255

// stored is a field of the file.
type stored struct {
	*format.SchemaElement
	children []*stored
	// column is a leaf's position among the leaves.
	column int
	// These are the levels at which it is there, and at which it or the nearest list above it repeats.
	definition, repetition byte
}

func (s *stored) repeated() bool { return s.RepetitionType.V == format.Repeated }

func (s *stored) isLeaf() bool { return len(s.children) == 0 && s.Type.Valid }

func (s *stored) converted(to deprecated.ConvertedType) bool {
	return s.ConvertedType.Valid && s.ConvertedType.V == to
}

func (s *stored) isCollection() bool {
	switch s.LogicalType.Value.(type) {
	case *format.ListType, *format.MapType:
		return true
	}
	return s.converted(deprecated.List) || s.converted(deprecated.Map) || s.converted(deprecated.MapKeyValue) && !s.repeated()
}

// readSchema makes a tree of the elements, which are listed depth first.
func readSchema(elements []format.SchemaElement) (*stored, error) {
	leaves := 0
	var read func(parent *stored, depth int) (*stored, error)
	read = func(parent *stored, depth int) (*stored, error) {
		if len(elements) == 0 || depth > maxDepth {
			return nil, damaged("its schema is cut short, or nested too deeply")
		}
		s := &stored{SchemaElement: &elements[0], column: leaves, definition: parent.definition, repetition: parent.repetition}
		if elements = elements[1:]; depth > 0 && s.RepetitionType.V != format.Required {
			s.definition++
		}
		if depth > 0 && s.repeated() {
			s.repetition++
		}
		for range s.NumChildren.V {
			child, err := read(s, depth+1)
			if err != nil {
				return nil, err
			}
			s.children = append(s.children, child)
		}
		if s.isLeaf() {
			leaves++
		}
		return s, nil
	}
	return read(&stored{}, 0)
}

// checkGroups holds a footer, which has no checksum, against itself. A wrong count would pass for fewer
// rows, and a wrong name for a column of NULLs.
func checkGroups(file *format.FileMetaData, root *stored) error {
	left := file.NumRows
	for _, group := range file.RowGroups {
		if group.NumRows < 0 || group.NumRows > left {
			return damaged("its row groups have more rows than it has")
		}
		if rest, ok := root.describes(group.Columns, nil); !ok || len(rest) > 0 {
			return damaged("a row group has other columns than its schema")
		}
		left -= group.NumRows
	}
	if left != 0 {
		return damaged("its row groups have fewer rows than it has")
	}
	return nil
}

// describes reports whether the first chunks are those of the leaves below s, which is at path.
func (s *stored) describes(chunks []format.ColumnChunk, path []string) (rest []format.ColumnChunk, ok bool) {
	if s.isLeaf() {
		if len(chunks) == 0 {
			return nil, false
		}
		return chunks[1:], chunks[0].MetaData.Type == s.Type.V && slices.Equal(chunks[0].MetaData.PathInSchema, path)
	}
	ok = true
	for i := 0; ok && i < len(s.children); i++ {
		chunks, ok = s.children[i].describes(chunks, append(path, s.children[i].Name))
	}
	return chunks, ok
}

// part is a column of the batch, or a part of a nested one, and where the file has it.
type part struct {
	// stored is nil if the file lacks it. repeating is the field that a list's or a map's entries are.
	stored, repeating *stored
	children          []*part
	leaf              *leaf
	// leaves are all those below it.
	leaves []*leaf
	// weight is the size of one slot, with those of a struct's fields and without bytes or elements.
	weight int64
}

func weigh(t batch.Type) int64 {
	weight := int64(max(t.Kind.Width(), 4))
	if t.Kind == batch.Struct {
		for _, f := range t.Fields {
			weight += weigh(f.Type)
		}
	}
	return weight
}

// fields finds the columns, or the fields of a struct, by name.
func (r *Reader) fields(want []batch.Field, in *stored) (parts []*part, err error) {
	byName := make(map[string]*stored, len(in.children))
	for _, child := range in.children {
		byName[child.Name] = child
	}
	for _, f := range want {
		n, s := &part{weight: weigh(f.Type)}, byName[f.Name]
		if s != nil && s.repeated() {
			err = errors.New("it repeats without being marked as a list")
		} else if s != nil {
			n, err = r.match(f.Type, s)
		}
		if err != nil {
			return nil, fmt.Errorf("%.100q: %w", f.Name, err)
		}
		parts = append(parts, n)
	}
	return parts, nil
}

func (r *Reader) match(t batch.Type, s *stored) (n *part, err error) {
	n, first := &part{stored: s, weight: weigh(t)}, len(r.leaves)
	switch nested := t.Kind == batch.Struct || len(t.Fields) > 0; {
	case !nested && s.isLeaf():
		n.leaf = &leaf{stored: s}
		r.leaves = append(r.leaves, n.leaf)
		err = n.leaf.choose(t.Kind)
	case t.Kind == batch.Struct && !s.isLeaf() && !s.isCollection():
		if n.children, err = r.fields(t.Fields, s); err == nil && len(r.leaves) == first {
			err = errors.New("it has none of the fields that are wanted")
		}
	case nested && t.Kind != batch.Struct && s.isCollection() && len(s.children) == 1 && s.children[0].repeated():
		n.repeating = s.children[0]
		n.children = make([]*part, 1)
		n.children[0], err = r.matchElement(t, s)
	default:
		err = fmt.Errorf("it is not stored as a %s", t.Kind)
	}
	n.leaves = r.leaves[first:]
	return n, err
}

// matchElement follows the format's rules for lists of two levels, which Hudi and other users of Avro write.
func (r *Reader) matchElement(t batch.Type, list *stored) (*part, error) {
	entry, element := list.children[0], t.Fields[0]
	switch {
	case t.Kind != batch.Map && len(entry.children) == 1 && entry.Name != "array" && entry.Name != list.Name+"_tuple" && !entry.children[0].repeated():
		return r.match(element.Type, entry.children[0])
	case t.Kind != batch.Map:
		return r.match(element.Type, entry)
	case len(entry.children) != 2:
		return nil, errors.New("it is not stored as a map")
	}
	key, value := element.Fields[0], element.Fields[1]
	key.Name, value.Name = entry.children[0].Name, entry.children[1].Name
	return r.match(batch.StructOf(key, value), entry)
}
