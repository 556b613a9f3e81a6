package abi

import (
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// Encoder is the input of the import encoder_open.
type Encoder struct {
	encode.Options
	Schema batch.Schema `json:"schema"`
	// FD, if set, is an open file that receives the output. Otherwise encoder_read fetches it.
	FD int `json:"fd,omitempty"`
	// MaxBytes, if set, makes encoder_write stop after the row that brings the output to this size.
	MaxBytes int64 `json:"max_bytes,omitempty"`
}
