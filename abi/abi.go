// Package abi holds the names and messages of the contract between sinkhost and a connector.
// README.md in this folder specifies it. Once released it only grows: by optional exports, new
// imports and new JSON fields. So its structs gain fields: write their literals with field names.
package abi

// Version is the ABI version that this package describes.
const Version = 1

// ManifestSection is the name of the custom section that holds a module's Manifest as JSON.
const ManifestSection = "sinkhost.manifest"

// ImportModule is the module name of the host's own imports.
const ImportModule = "sinkhost"

// The functions that a connector exports.
const (
	ExportBuffer     = "sink_buffer"
	ExportValidate   = "sink_validate"
	ExportDescribe   = "sink_describe"
	ExportRead       = "sink_read"
	ExportOpen       = "sink_open"
	ExportBeginEpoch = "sink_begin_epoch"
	ExportBucket     = "sink_bucket"
	ExportWrite      = "sink_write"
	ExportBarrier    = "sink_barrier"
	ExportCommit     = "sink_commit"
	ExportSettle     = "sink_settle"
	ExportAbort      = "sink_abort"
	ExportIdle       = "sink_idle"
	ExportDrop       = "sink_drop"
)

// What an export other than sink_buffer returns.
const (
	// StatusOK is success.
	StatusOK = 0
	// StatusError is failure; the reply holds an Error.
	StatusError = 1
	// StatusDurable is success of sink_write with every row so far durable and visible at the target.
	StatusDurable = 2
)

// The limits of sink_bucket.
const (
	// MaxBucketRows is the most rows that one call gets.
	MaxBucketRows = 1 << 15
	// MaxBucketValue is the most bytes that may stand for a bucket.
	MaxBucketValue = 128
)
