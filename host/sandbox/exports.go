package sandbox

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Validate runs sink_validate.
func (i *Instance) Validate(ctx context.Context, sink abi.Sink) error {
	return i.call(ctx, abi.ExportValidate, sink, nil)
}

// Describe runs sink_describe, if the module has it. The schema is valid, or nil.
func (i *Instance) Describe(ctx context.Context, sink abi.Sink) (described abi.Described, err error) {
	if !i.module.Exports(abi.ExportDescribe) {
		return described, nil
	}
	if err := i.call(ctx, abi.ExportDescribe, sink, &described); err != nil {
		return abi.Described{}, err
	} else if described.Schema == nil {
		return described, nil
	}
	if err := described.Schema.Validate(); err != nil {
		return abi.Described{}, abi.Errorf(abi.Fatal, "the reply of %s is not valid: %s", abi.ExportDescribe, i.clip(err.Error()))
	}
	return described, nil
}

// Read runs sink_read, which prints the target's rows to out. The error's kind is abi.Unsupported if
// the connector cannot.
func (i *Instance) Read(ctx context.Context, sink abi.Sink, out io.Writer) error {
	if !i.module.Exports(abi.ExportRead) {
		return abi.Errorf(abi.Unsupported, "the module does not export %s", abi.ExportRead)
	}
	defer i.system.Redirect(out)()
	return i.call(ctx, abi.ExportRead, sink, nil)
}

// Open runs sink_open.
func (i *Instance) Open(ctx context.Context, sink abi.Sink) (abi.Opened, error) {
	var opened abi.Opened
	i.schema = &sink.Schema
	err := i.call(ctx, abi.ExportOpen, sink, &opened)
	i.opened = err == nil
	if i.opened && opened.Bucketing != "" && !i.module.Exports(abi.ExportBucket) {
		return opened, abi.Errorf(abi.Fatal, "the connector asks to compute its buckets, and does not export %s", abi.ExportBucket)
	}
	if i.opened && opened.IdleMillis > 0 {
		i.startIdle(time.Duration(min(max(opened.IdleMillis, 10), 1<<30)) * time.Millisecond)
	}
	return opened, err
}

// startIdle calls sink_idle until the instance is closed. A trap there fails the owner's next call.
func (i *Instance) startIdle(interval time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	var idler sync.WaitGroup
	i.stopIdle = func() {
		cancel()
		idler.Wait()
	}
	idler.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if err := i.Idle(ctx); err != nil {
				i.config.GuestLog.Warn("the connector's idle call failed", "error", err)
				if i.isBroken() {
					return
				}
			}
		}
	})
}

// Idle runs sink_idle, if the module has it, ahead of its time.
func (i *Instance) Idle(ctx context.Context) error { return i.callOptional(ctx, abi.ExportIdle) }

func (i *Instance) isBroken() bool {
	i.turn.Lock()
	defer i.turn.Unlock()
	return i.broken != nil
}

// BeginEpoch runs sink_begin_epoch.
func (i *Instance) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	return i.call(ctx, abi.ExportBeginEpoch, epoch, nil)
}

// Write runs sink_write, and returns whether the connector reports every row so far durable. Rows
// that it rejects go to the badrow.Handler of ctx, numbered from 1 within this batch.
func (i *Instance) Write(ctx context.Context, rows *batch.Batch) (durable bool, err error) {
	defer i.takeTurn(ctx)()
	status, err := i.invoke(ctx, abi.ExportWrite, rows.Size(), func(buffer []byte) { rows.AppendTo(buffer[:0]) })
	return status == abi.StatusDurable, err
}

// Barrier runs sink_barrier.
func (i *Instance) Barrier(ctx context.Context, epoch abi.Epoch) (metadata []byte, err error) {
	var staged abi.Staged
	if err = i.call(ctx, abi.ExportBarrier, epoch, &staged); i.config.Secrets.In(staged.Metadata) {
		return nil, abi.Errorf(abi.Fatal, "the connector put a secret into its commit metadata, which the journal would keep")
	}
	return staged.Metadata, err
}

// Commit runs sink_commit. Rows that it rejects go to the badrow.Handler of ctx.
func (i *Instance) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	var committed abi.Committed
	err := i.call(ctx, abi.ExportCommit, commit, &committed)
	return committed, err
}

// Abort runs sink_abort.
func (i *Instance) Abort(ctx context.Context, abort abi.Abort) error {
	return i.call(ctx, abi.ExportAbort, abort, nil)
}

// Settle runs sink_settle, if the module has it.
func (i *Instance) Settle(ctx context.Context) error { return i.callOptional(ctx, abi.ExportSettle) }

func (i *Instance) callOptional(ctx context.Context, export string) error {
	if !i.module.Exports(export) {
		return nil
	}
	return i.call(ctx, export, nil, nil)
}
