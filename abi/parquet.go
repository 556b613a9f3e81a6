package abi

import "github.com/sinkhost/sinkhost/abi/batch"

// ParquetFormat is the format of an Encoder that writes one Parquet file.
const ParquetFormat = "parquet"

// Parquet is the layout of a Parquet file. The zero value stores every column under its own name.
type Parquet struct {
	// Columns are those of the file, in order.
	Columns []ParquetField `json:"columns,omitempty"`
	// OpField, if set, is the name of a first column that holds each row's op.
	OpField string `json:"op_field,omitempty"`
	// Compression is "zstd", which is the default, "snappy", "gzip" or "none".
	Compression string `json:"compression,omitempty"`
	// RowGroupBytes is about how large a row group grows. The default is 32 MiB.
	RowGroupBytes int64 `json:"row_group_bytes,omitempty"`
	// DecimalPrecision and DecimalScale are for decimals whose field names no type. Without a
	// precision they are 38 and 10.
	DecimalPrecision int `json:"decimal_precision,omitempty"`
	DecimalScale     int `json:"decimal_scale,omitempty"`
}

// ParquetField says how a column, or a part of a nested one, is stored.
type ParquetField struct {
	// Name is its name in the file. The element of a list, and the key and value of a map, need none.
	Name string `json:"name,omitempty"`
	// From names the batch's column, or the struct's field, that has the values. The default is Name.
	From string `json:"from,omitempty"`
	// ID, if above 0, is its field id.
	ID int `json:"id,omitempty"`
	// Required refuses NULL. The key of a map is always required.
	Required bool `json:"required,omitempty"`
	// Type is empty for the type that suits the values best, and for a struct, a list or a map.
	Type ParquetType `json:"type,omitempty"`
	// Precision and Scale belong to ParquetDecimal.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Length is the size in bytes of ParquetFixed. For ParquetDecimal, it asks for an array of that size
	// in place of the smallest of INT32, INT64 and an array.
	Length int `json:"length,omitempty"`
	// Fields are those to store of a struct, the element of a list or a vector, or the key and the
	// value of a map. The default is all, as they suit best.
	Fields []ParquetField `json:"fields,omitempty"`
}

// ParquetType is what values are stored as. One that the type cannot hold exactly is refused.
type ParquetType string

// The types, and the kinds that each takes.
const (
	ParquetBoolean ParquetType = "boolean"
	// The integer types take Int16, Int32, Int64 and Serial.
	ParquetInt16   ParquetType = "int16"
	ParquetInt32   ParquetType = "int32"
	ParquetInt64   ParquetType = "int64"
	ParquetFloat32 ParquetType = "float32"
	// ParquetFloat64 also takes Float32.
	ParquetFloat64 ParquetType = "float64"
	// ParquetDecimal has a precision of up to 38, and also takes the integers and Int256.
	ParquetDecimal ParquetType = "decimal"
	// ParquetString takes every kind, as its plain text. It suits Interval and Int256 best.
	ParquetString ParquetType = "string"
	// ParquetJSON takes JSONB.
	ParquetJSON ParquetType = "json"
	// ParquetBinary and ParquetFixed take Bytea, Variant and Varchar.
	ParquetBinary ParquetType = "binary"
	ParquetFixed  ParquetType = "fixed"
	// ParquetUUID takes a Varchar of 32 hex digits, with or without the four hyphens, and a Bytea of 16 bytes.
	ParquetUUID ParquetType = "uuid"
	ParquetDate ParquetType = "date"
	// Microseconds suit Time, Timestamp and Timestamptz best.
	ParquetTimeMillis        ParquetType = "time_ms"
	ParquetTimeMicros        ParquetType = "time_us"
	ParquetTimeNanos         ParquetType = "time_ns"
	ParquetTimestampMillis   ParquetType = "timestamp_ms"
	ParquetTimestampMicros   ParquetType = "timestamp_us"
	ParquetTimestampNanos    ParquetType = "timestamp_ns"
	ParquetTimestamptzMillis ParquetType = "timestamptz_ms"
	ParquetTimestamptzMicros ParquetType = "timestamptz_us"
	ParquetTimestamptzNanos  ParquetType = "timestamptz_ns"
)

// Finish is the input of the import encoder_finish.
type Finish struct {
	// Metadata goes into a Parquet file's footer.
	Metadata map[string]string `json:"metadata,omitempty"`
}

// Written is the result of encoder_finish.
type Written struct {
	Size int64 `json:"size"`
	Rows int64 `json:"rows"`
	// RowGroups has the position in the file at which each starts.
	RowGroups []int64 `json:"row_groups,omitempty"`
	// Columns has the file's leaf columns, depth first.
	Columns []Statistics `json:"columns,omitempty"`
}

// MaxBound is the size after which the bounds in Statistics are cut.
const MaxBound = 1024

// Statistics describes the values of one leaf column of a Parquet file.
type Statistics struct {
	ID   int   `json:"id,omitempty"`
	Size int64 `json:"size"`
	// Values includes Nulls and NaNs. Within a list or a map, an empty one counts as a NULL.
	Values int64 `json:"values"`
	Nulls  int64 `json:"nulls,omitempty"`
	NaNs   int64 `json:"nans,omitempty"`
	// Lower and Upper are the least and the greatest value other than NaN, in the type's own order and in
	// Parquet's plain encoding without a length. They are nil if there is none. One of MaxBound bytes may
	// be only the start of its value.
	Lower []byte `json:"lower,omitzero"`
	Upper []byte `json:"upper,omitzero"`
}

// Decoder is the input of the import decoder_open.
type Decoder struct {
	// Format is ParquetFormat.
	Format string `json:"format"`
	// Size is that of the file.
	Size int64 `json:"size"`
	// Schema has the columns to read, which are found by name, as are the fields of structs. One that the
	// file lacks is NULL.
	Schema batch.Schema `json:"schema"`
}

// Wanted is the result of a decoder_next that needs more of the file.
type Wanted struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// DecoderWants is what decoder_next returns with a Wanted.
const DecoderWants = -2
