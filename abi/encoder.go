package abi

import (
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Encoder is the input of the import encoder_open.
type Encoder struct {
	encode.Options
	Schema batch.Schema `json:"schema"`
	// Parquet is the layout for the format ParquetFormat, which takes none of the other options.
	Parquet Parquet `json:"parquet,omitzero"`
	// FD, if set, is an open file that receives the output. Otherwise encoder_read fetches it.
	FD int `json:"fd,omitempty"`
	// MaxBytes, if set, makes encoder_write stop after the row that brings the output to this size. A
	// Parquet file may take up to 1,024 rows more.
	MaxBytes int64 `json:"max_bytes,omitempty"`
}
