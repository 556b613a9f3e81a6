package batch

import "time"

// Row is a view of one row of a batch. Its getters take a column's position and read like the
// getters of Column.
type Row struct {
	Batch *Batch
	Index int
}

// Op returns what the row does.
func (r Row) Op() Op { return r.Batch.ops[r.Index] }

// IsNull reports whether the column is NULL.
func (r Row) IsNull(col int) bool { return r.Batch.columns[col].IsNull(r.Index) }

// Bool is Column.Bool.
func (r Row) Bool(col int) bool { return r.Batch.columns[col].Bool(r.Index) }

// Int16 is Column.Int16.
func (r Row) Int16(col int) int16 { return r.Batch.columns[col].Int16(r.Index) }

// Int32 is Column.Int32.
func (r Row) Int32(col int) int32 { return r.Batch.columns[col].Int32(r.Index) }

// Int64 is Column.Int64.
func (r Row) Int64(col int) int64 { return r.Batch.columns[col].Int64(r.Index) }

// Float32 is Column.Float32.
func (r Row) Float32(col int) float32 { return r.Batch.columns[col].Float32(r.Index) }

// Float64 is Column.Float64.
func (r Row) Float64(col int) float64 { return r.Batch.columns[col].Float64(r.Index) }

// Text is Column.Text.
func (r Row) Text(col int) string { return r.Batch.columns[col].Text(r.Index) }

// Bytes is Column.Bytes.
func (r Row) Bytes(col int) []byte { return r.Batch.columns[col].Bytes(r.Index) }

// Time is Column.Time.
func (r Row) Time(col int) time.Time { return r.Batch.columns[col].Time(r.Index) }

// Interval is Column.Interval.
func (r Row) Interval(col int) Duration { return r.Batch.columns[col].Interval(r.Index) }

// Values returns Column.Value for every column.
func (r Row) Values() []any { return fieldValues(r.Batch.columns, r.Index) }

// AppendKey appends Column.AppendKey for each of the schema's key columns.
func (r Row) AppendKey(dst []byte) []byte {
	for _, k := range r.Batch.schema.Key {
		dst = r.Batch.columns[k].AppendKey(dst, r.Index)
	}
	return dst
}
