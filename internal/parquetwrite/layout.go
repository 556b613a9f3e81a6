package parquetwrite

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// maxLeaves bounds the columns of a file, each of which has buffers of its own.
const maxLeaves = 10_000

const (
	// maxParts bounds the columns with all the groups above them, and partWeight is about the memory of one.
	maxParts, partWeight = 4 * maxLeaves, 512
	// maxPaths bounds the names from the top to each leaf, which the footer repeats for each row group.
	maxPaths = 4 << 20
)

var errTooWide = fmt.Errorf("a Parquet file may have %d columns and fields", maxLeaves)

// part is a column of the file, or a part of a nested one.
type part struct {
	name string
	// path is about the size of the names down to it.
	path     int
	id       int
	required bool
	// from is the position of its values among the batch's columns, or its parent's.
	from int
	kind batch.Kind
	// A list has its element as its one child, and a map a struct of key and value.
	children []*part
	leaf     *leaf
	// leaves are all those below it. fallible says that some value may not fit.
	leaves   []*leaf
	fallible bool
	// definition is the level of a value that is not NULL, and repetition that of a list's further elements.
	definition, repetition int
}

// planner matches a layout with a schema.
type planner struct {
	layout *abi.Parquet
	leaves []*leaf
	// parts counts all, and paths sums those of the leaves.
	parts, paths int
}

// fields plans the columns, or the fields of a struct.
func (p *planner) fields(stored []abi.ParquetField, have []batch.Field, parent *part) error {
	if len(stored) == 0 {
		for _, f := range have {
			stored = append(stored, abi.ParquetField{Name: f.Name})
		}
	}
	if len(stored) == 0 {
		return errors.New("a struct without fields cannot be stored in Parquet")
	}
	positions, seen := make(map[string]int, len(have)), make(map[string]bool, len(stored))
	for i, f := range have {
		positions[f.Name] = i
	}
	for _, f := range stored {
		from, ok := positions[cmp.Or(f.From, f.Name)]
		switch {
		case !ok || f.Name == "":
			return fmt.Errorf("the rows have no %.100q to store as %.100q", cmp.Or(f.From, f.Name), f.Name)
		case seen[f.Name]:
			return fmt.Errorf("%.100q is stored twice", f.Name)
		}
		seen[f.Name] = true
		if err := p.add(f, have, from, parent); err != nil {
			return fmt.Errorf("%.100q: %w", have[from].Name, err)
		}
	}
	return nil
}

// add gives parent a child.
func (p *planner) add(f abi.ParquetField, have []batch.Field, from int, parent *part) (err error) {
	if f.ID < 0 || f.ID > math.MaxInt32 {
		return fmt.Errorf("%d is no field id", f.ID)
	}
	t, first := have[from].Type, len(p.leaves)
	n := &part{name: f.Name, id: f.ID, required: f.Required, fallible: f.Required, from: from, kind: t.Kind, definition: parent.definition, repetition: parent.repetition}
	if n.path, p.parts = parent.path+len(f.Name)+32, p.parts+1; p.parts > maxParts {
		return errTooWide
	}
	if parent.repeats() {
		n.definition++
	}
	if !f.Required {
		n.definition++
	}
	switch {
	case f.Type != "" || t.Kind != batch.Struct && len(t.Fields) == 0:
		err = p.addLeaf(f, n)
	case t.Kind == batch.Struct:
		err = p.fields(f.Fields, t.Fields, n)
	case t.Kind == batch.Map:
		err = p.entries(f.Fields, t.Fields[0].Fields, n)
	case len(f.Fields) > 1:
		err = errors.New("a list has one element")
	default:
		var element abi.ParquetField
		if len(f.Fields) > 0 {
			element = f.Fields[0]
		}
		element.Name = "element"
		n.repetition++
		err = p.add(element, t.Fields, 0, n)
	}
	n.leaves = p.leaves[first:]
	parent.children, parent.fallible = append(parent.children, n), parent.fallible || n.fallible
	return err
}

func (p *planner) entries(stored []abi.ParquetField, have []batch.Field, n *part) error {
	var pair [2]abi.ParquetField
	if copy(pair[:], stored); len(stored) != 0 && len(stored) != 2 {
		return errors.New("a map has a key and a value")
	}
	pair[0].Name, pair[0].Required, pair[1].Name = "key", true, "value"
	n.repetition++
	entry := &part{path: n.path + 32, required: true, kind: batch.Struct, definition: n.definition + 1, repetition: n.repetition}
	n.children, n.fallible = []*part{entry}, true
	return cmp.Or(p.add(pair[0], have, 0, entry), p.add(pair[1], have, 1, entry))
}

func (p *planner) addLeaf(f abi.ParquetField, n *part) (err error) {
	if len(p.leaves) == maxLeaves {
		return errTooWide
	} else if p.paths += n.path; p.paths > maxPaths {
		return fmt.Errorf("the full names of a Parquet file's columns may take %d MiB in all", maxPaths>>20)
	}
	if f.Type == "" {
		f.Type, f.Precision, f.Scale = suited[n.kind], p.layout.DecimalPrecision, p.layout.DecimalScale
		if f.Precision == 0 {
			f.Precision, f.Scale = maxPrecision, 10
		}
	}
	n.leaf = &leaf{column: len(p.leaves), id: f.ID}
	p.leaves = append(p.leaves, n.leaf)
	if err = n.leaf.choose(f, n.kind); err == nil {
		n.leaf.makeTags(n.repetition, n.definition)
	}
	n.fallible = n.fallible || n.leaf.fallible
	return err
}

func (n *part) repeats() bool {
	return n.leaf == nil && (n.kind == batch.List || n.kind == batch.Vector || n.kind == batch.Map)
}

// node is the part as the library knows it.
func (n *part) node() parquet.Field {
	var node parquet.Node
	switch {
	case n.leaf != nil:
		if node = n.leaf.node; n.leaf.dictionary {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
	case n.kind == batch.Struct:
		node = n.group()
	case n.kind == batch.Map:
		entries := named{parquet.Repeated(n.children[0].group()), "key_value"}
		node = ordered{parquet.Map(parquet.String(), parquet.String()), []parquet.Field{entries}}
	default:
		node = ordered{parquet.List(parquet.String()), []parquet.Field{named{parquet.Repeated(n.group()), "list"}}}
	}
	if !n.required {
		node = parquet.Optional(node)
	}
	if n.id > 0 {
		node = parquet.FieldID(node, n.id)
	}
	return named{node, n.name}
}

func (n *part) group() parquet.Node {
	group := ordered{Node: parquet.Group{}}
	for _, child := range n.children {
		group.fields = append(group.fields, child.node())
	}
	return group
}

// ordered has the type of its Node and fields of its own, which parquet.Group would sort by name.
type ordered struct {
	parquet.Node
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

type named struct {
	parquet.Node
	name string
}

func (n named) Name() string { return n.name }

// Value is for rows that are Go values, which these never are.
func (named) Value(reflect.Value) reflect.Value { return reflect.Value{} }
