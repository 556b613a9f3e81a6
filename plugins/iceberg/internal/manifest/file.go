// Package manifest writes the Avro files that list a snapshot's contents: manifests, which name files, and
// manifest lists, which name manifests.
package manifest

// Content says what a file holds. A manifest holds Data, or else deletes of both kinds, as PositionDeletes.
type Content int32

// The contents.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// File is a Parquet file of a table. Its JSON is part of the staging format.
type File struct {
	Content Content `json:"content,omitempty" avro:"content"`
	Path    string  `json:"path" avro:"file_path"`
	// Partition has a value for each field of the spec, in the form of package table.
	Partition [][]byte `json:"partition,omitempty" avro:"-"`
	Rows      int64    `json:"rows" avro:"record_count"`
	Size      int64    `json:"size" avro:"file_size_in_bytes"`
	Sizes     []Count  `json:"sizes,omitempty" avro:"column_sizes,omitzero"`
	Values    []Count  `json:"values,omitempty" avro:"value_counts,omitzero"`
	Nulls     []Count  `json:"nulls,omitempty" avro:"null_value_counts,omitzero"`
	NaNs      []Count  `json:"nans,omitempty" avro:"nan_value_counts,omitzero"`
	Lower     []Bound  `json:"lower,omitempty" avro:"lower_bounds,omitzero"`
	Upper     []Bound  `json:"upper,omitempty" avro:"upper_bounds,omitzero"`
	Splits    []int64  `json:"splits,omitempty" avro:"split_offsets,omitzero"`
	// Key has the fields that equality deletes compare.
	Key []int `json:"key,omitempty" avro:"equality_ids,omitzero"`
}

// Count is a number about one field.
type Count struct {
	ID int   `json:"id" avro:"key"`
	N  int64 `json:"n,omitempty" avro:"value"`
}

// Bound is the least or the greatest value that a field can have in a file.
type Bound struct {
	ID    int    `json:"id" avro:"key"`
	Value []byte `json:"value" avro:"value"`
}
