// Package sdk is what a Go connector is written with. A connector is a main package that calls
// Register from init. `sinkhost plugin build` makes a WebAssembly module of it; built natively, the
// same code runs under `go test` and a debugger through package sinktest.
//
// Calls never overlap, and goroutines that a connector starts run only while a call is in progress.
// Return errors made by abi.Errorf, so that the host knows whether trying again can help.
//
// No interface here gains a method: what a connector may do in a later release is a further optional
// interface. Structs may gain fields, so write their literals with field names.
package sdk

import (
	"context"
	"io"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Factory is a connector.
type Factory interface {
	// Validate checks the properties and that the target fits the sink. It changes nothing.
	Validate(ctx context.Context, sink *Sink) error
	// NewWriter opens one of the sink's parallel writers. Validate may not have been called.
	NewWriter(ctx context.Context, sink *Sink) (Writer, error)
	// NewCoordinator opens the sink's coordinator. At-least-once connectors embed NoCoordinator.
	NewCoordinator(ctx context.Context, sink *Sink) (Coordinator, error)
}

// Describer is a Factory whose target has columns of its own, which a source can be matched against, or
// could be what a source reads.
type Describer interface {
	// Describe returns nothing for a target that does not exist yet. The sink has no columns. It changes nothing.
	Describe(ctx context.Context, sink *Sink) (abi.Described, error)
}

// Reader is a Factory that can read its target back, with which `sinkhost plugin test` proves its guarantee.
type Reader interface {
	// ReadRows writes what a reader of the target finds now: a JSON object a line, with values as Encode
	// spells them by default. For a keyed sink that is the last row of each key; a ChangelogWriter's may
	// instead be every change in order, with the field "op". A missing target has no rows.
	ReadRows(ctx context.Context, sink *Sink, out io.Writer) error
}

// Writer receives a share of a sink's rows: BeginEpoch, one or more calls of Write, then Barrier,
// for each checkpoint that has rows. After an error only Close is called.
//
// A writer holds no lock at the target between calls, since another writer may be waiting for it.
type Writer interface {
	// BeginEpoch gets an epoch.Alter only if the manifest lists its features. No Write follows that.
	BeginEpoch(ctx context.Context, epoch abi.Epoch) error
	// Write takes rows that are valid only until it returns.
	Write(ctx context.Context, rows *batch.Batch) error
	// Barrier makes the epoch's rows durable: visible in local mode, and in coordinated mode staged
	// under epoch.Stage, invisibly. The metadata reaches Commit; in local mode it is ignored.
	Barrier(ctx context.Context, epoch abi.Epoch) (metadata []byte, err error)
	// Close releases the writer however its stream ended, and commits nothing.
	Close() error
}

// Coordinator publishes what the writers staged.
type Coordinator interface {
	// Commit makes exactly the given stages visible. After a crash it is called again with the same
	// epoch and stages, and must then apply nothing twice. It fails if staged data is gone.
	Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error)
	// Abort removes whatever was staged under the given ids.
	Abort(ctx context.Context, abort abi.Abort) error
	Close() error
}

// DurableWriter is a Writer that can finish with rows before the barrier.
type DurableWriter interface {
	// Durable is asked after each Write in local mode. It reports whether every row so far is durable
	// and visible at the target, so that the host need never send those rows again.
	Durable() bool
}

// ChangelogWriter is a Writer whose target records changes instead of applying them.
type ChangelogWriter interface {
	// Changelog is asked once; see abi.Opened.Changelog.
	Changelog() bool
}

// BucketedWriter is a Writer that wants rows sorted into batches, such as one for each partition.
// Changes of one key stay in order; other rows stay in order within their bucket.
type BucketedWriter interface {
	// BucketBy is asked once; see abi.Opened.BucketBy.
	BucketBy() []int
}

// BucketingWriter is a Writer that computes each row's bucket itself, such as from a partition's
// transforms. All rows of a batch that Write gets are then in one bucket. Order is as for a BucketedWriter.
type BucketingWriter interface {
	// Bucketing is asked once; see abi.Opened.Bucketing.
	Bucketing() string
	// AppendBucket appends bytes that are equal for two rows just if they belong in one batch. It must
	// take any row, also one that Write will reject, and may be called outside an epoch.
	AppendBucket(dst []byte, row batch.Row) []byte
}

// DisposableWriter is a Writer that is cheap to open and keeps nothing from one epoch to the next.
type DisposableWriter interface {
	// Disposable is asked once; see abi.Opened.Disposable.
	Disposable() bool
}

// Settler is a Coordinator that keeps a marker only so that a commit can be repeated.
type Settler interface {
	// Settle is called once the host has recorded every commit so far, and so will repeat none.
	Settle(ctx context.Context) error
}

// Idler is a Writer or Coordinator with something to do between calls, such as a heartbeat.
type Idler interface {
	// IdleInterval is asked once.
	IdleInterval() time.Duration
	Idle(ctx context.Context) error
}

// NoCoordinator completes the Factory of an at-least-once connector.
type NoCoordinator struct{}

// NewCoordinator always fails.
func (NoCoordinator) NewCoordinator(context.Context, *Sink) (Coordinator, error) {
	return nil, abi.Errorf(abi.InvalidConfig, "this connector has no coordinator")
}

// Unbuffered completes a DurableWriter whose Write delivers its rows before it returns.
type Unbuffered struct{}

// BeginEpoch does nothing.
func (Unbuffered) BeginEpoch(context.Context, abi.Epoch) error { return nil }

// Barrier does nothing.
func (Unbuffered) Barrier(context.Context, abi.Epoch) ([]byte, error) { return nil, nil }

// Durable always holds.
func (Unbuffered) Durable() bool { return true }

// Close does nothing.
func (Unbuffered) Close() error { return nil }

// Register names the module's connector. Call it once, from init: a module's main never runs.
func Register(factory Factory) { register(factory) }
