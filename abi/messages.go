package abi

import "github.com/sinkhost/sinkhost/abi/batch"

// SinkType says which changes a sink's stream carries.
type SinkType string

// The sink types.
const (
	// AppendOnly streams hold nothing but inserts; the host refuses any other op.
	AppendOnly SinkType = "append-only"
	// Upsert streams hold all four ops, and an insert replaces the row that has its key.
	Upsert SinkType = "upsert"
	// Retract streams are upsert streams in which every update also carries the old row.
	Retract SinkType = "retract"
)

// CommitMode says who makes an epoch's rows visible.
type CommitMode string

// The commit modes.
const (
	// Local epochs are made durable and visible by their writer, at the barrier or before.
	Local CommitMode = "local"
	// Coordinated epochs are staged by their writers and made visible by the coordinator's commit.
	Coordinated CommitMode = "coordinated"
)

// Role says what an instance is opened for.
type Role string

// The roles.
const (
	WriterRole      Role = "writer"
	CoordinatorRole Role = "coordinator"
)

// Sink is the input of sink_validate, sink_describe, sink_read and sink_open.
type Sink struct {
	Name     string       `json:"name"`
	Database string       `json:"database"`
	Type     SinkType     `json:"type"`
	Schema   batch.Schema `json:"schema"`
	// Properties holds only what the manifest declares, under its main name, with defaults filled in.
	Properties map[string]string `json:"properties"`
	// Mode is the commit mode of every epoch. It is empty when each epoch chooses its own.
	Mode CommitMode `json:"mode,omitempty"`
	// Role is empty in sink_validate.
	Role Role `json:"role,omitempty"`
	// Timeline is 32 hex digits that scope every marker at the target. It is empty in sink_validate.
	Timeline string `json:"timeline,omitempty"`
	// Generation rises with every coordinator of the timeline. It is 0 for an instance that will
	// only be asked to abort, which must not fence anyone.
	Generation uint64 `json:"generation,omitempty"`
}

// Described is the optional reply of sink_describe.
type Described struct {
	// Schema has the columns that rows can be written to, and the key. It is absent if there is no
	// target yet, or it has no columns of its own.
	Schema *batch.Schema `json:"schema,omitempty"`
	// ID, if set, is the same for two sinks just if their target is, however their properties spell it.
	// It need not last: the host only compares those of one moment.
	ID string `json:"id,omitempty"`
	// RefersTo has the IDs of the targets that must have a row before this one takes a row that refers to it.
	RefersTo []string `json:"refers_to,omitempty"`
}

// Opened is the optional reply of sink_open.
type Opened struct {
	// Changelog asks for every change as it was sent, because the target records changes instead of
	// applying them. Otherwise the host drops the old half of an update where removing its key would
	// remove a different row that the same epoch wrote.
	Changelog bool `json:"changelog,omitempty"`
	// BucketBy lists columns, by position, in which all rows of a batch are to be equal. Within an
	// epoch, batches with the same bucket id then have the same values there.
	BucketBy []int `json:"bucket_by,omitempty"`
	// Bucketing, if set, has the host ask sink_bucket for each row's bucket, and BucketBy is ignored. It
	// names the rule, such as a partition spec. If another instance of the writer gives another name, the
	// stream fails, since its rows may have been sorted by the old rule.
	Bucketing string `json:"bucketing,omitempty"`
	// Disposable lets the host drop a writer that has had no rows for a while, between epochs, and open
	// another when rows come. A guest's memory cannot shrink in any other way.
	Disposable bool `json:"disposable,omitempty"`
	// IdleMillis asks for sink_idle this often between calls.
	IdleMillis int `json:"idle_ms,omitempty"`
}

// Epoch is the input of sink_begin_epoch and sink_barrier. It spans the rows between two
// checkpoints; one without rows or an alteration never reaches the connector.
type Epoch struct {
	// Number is the first epoch of the span in sink_begin_epoch, and the checkpoint's in sink_barrier.
	Number uint64 `json:"epoch,string"`
	// Stage is 32 hex digits, new for each writer, epoch and attempt. Name all staged data after it.
	Stage string     `json:"stage"`
	Mode  CommitMode `json:"mode"`
	// Alter, if set, is all that the epoch holds.
	Alter *Alteration `json:"alter,omitempty"`
}

// Staged is the optional reply of sink_barrier in coordinated mode.
type Staged struct {
	// Metadata reaches the coordinator unchanged, possibly in a later release of the connector.
	Metadata []byte `json:"metadata,omitempty"`
}

// Stage is what one writer staged for one checkpoint.
type Stage struct {
	ID       string `json:"id"`
	Epoch    uint64 `json:"epoch,string"`
	Metadata []byte `json:"metadata,omitempty"`
}

// Commit is the input of sink_commit. Epochs rise along a timeline; only the latest commit is ever
// repeated, always with the same stages.
type Commit struct {
	Epoch uint64 `json:"epoch,string"`
	// Stages are never empty and are sorted by epoch.
	Stages []Stage `json:"stages"`
	// Attempt is 32 hex digits, new for each call.
	Attempt string `json:"attempt"`
}

// Committed is the optional reply of sink_commit.
type Committed struct {
	// Attempt names the call that applied the commit, if that was an earlier one. A connector that
	// rejects rows at commit must send it, so that the host knows which call's rejections stand.
	Attempt string `json:"attempt,omitempty"`
}

// Abort is the input of sink_abort.
type Abort struct {
	// Stages may have been staged whole, in part or not at all, and may be aborted more than once.
	Stages []string `json:"stages"`
	// Timeline is set when the sink is gone for good, and its markers should be removed too.
	Timeline bool `json:"timeline,omitempty"`
}

// Rejection is the input of the import reject_row.
type Rejection struct {
	// Schema is that of the batch, if it differs from the sink's.
	Schema *batch.Schema `json:"schema,omitempty"`
	// Column is empty when no single column is at fault.
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
}
