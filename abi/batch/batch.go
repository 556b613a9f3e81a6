package batch

import "fmt"

// Op says what a row does. The numbers are part of the batch layout.
type Op uint8

// The four ops. In an update, the UpdateDelete row comes first and holds the old values.
const (
	Insert Op = iota + 1
	Delete
	UpdateInsert
	UpdateDelete
)

// String returns RisingWave's name for the op, such as "UpdateInsert".
func (o Op) String() string {
	switch o {
	case Insert:
		return "Insert"
	case Delete:
		return "Delete"
	case UpdateInsert:
		return "UpdateInsert"
	case UpdateDelete:
		return "UpdateDelete"
	}
	return fmt.Sprintf("Op(%d)", uint8(o))
}

// Removes reports whether the row leaves the table: Delete and UpdateDelete.
func (o Op) Removes() bool { return o == Delete || o == UpdateDelete }

// Batch is a run of changes, stored by column. It borrows its memory, from the bytes given to Load
// or from a Builder, and so does every slice and string read from it. Reading does not allocate,
// except through Value and Values.
type Batch struct {
	schema  *Schema
	ops     []Op
	columns []Column
	bucket  uint32
	nodes   int
	raw     []byte // the laid-out form, if that is where the batch came from
}

// New returns an empty batch of a valid schema, to be filled by Load.
func New(schema *Schema) *Batch {
	b := &Batch{schema: schema}
	b.columns = b.newColumns(schema.Columns)
	return b
}

func (b *Batch) newColumns(fields []Field) []Column {
	columns := make([]Column, len(fields))
	for i := range fields {
		b.nodes++
		f := &fields[i]
		columns[i] = Column{field: f, children: b.newColumns(f.Fields)}
		if f.Kind.hasBytes() || f.Kind.hasElements() {
			columns[i].offsets = []uint32{0}
		}
	}
	return columns
}

// Schema returns the schema of the rows.
func (b *Batch) Schema() *Schema { return b.schema }

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.ops) }

// Op returns what a row does.
func (b *Batch) Op(row int) Op { return b.ops[row] }

// Column returns the column at a position of the schema.
func (b *Batch) Column(i int) *Column { return &b.columns[i] }

// Bucket returns the bucket that all rows of the batch belong to; 0 unless rows are bucketed.
func (b *Batch) Bucket() uint32 { return b.bucket }

// Row returns a view of one row.
func (b *Batch) Row(i int) Row { return Row{b, i} }

// Rows iterates over the rows in order: for row := range b.Rows { ... }.
func (b *Batch) Rows(yield func(Row) bool) {
	for i := range b.ops {
		if !yield(Row{b, i}) {
			return
		}
	}
}
