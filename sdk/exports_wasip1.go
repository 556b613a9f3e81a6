package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"syscall"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// instance is the state of this module, which serves one writer or one coordinator.
var instance struct {
	factory     Factory
	input       []uint64 // words, so that batches are aligned
	opened      io.Closer
	writer      Writer
	coordinator Coordinator
	rows        *batch.Batch
	runs        []byte
	mode        abi.CommitMode
}

func register(factory Factory) {
	instance.factory = factory
	slog.SetDefault(slog.New(logHandler{}))
}

//go:wasmexport sink_buffer
func exportBuffer(size uint32) unsafe.Pointer {
	instance.input = nil
	instance.input = make([]uint64, size/8+1)
	return unsafe.Pointer(&instance.input[0])
}

//go:wasmexport sink_validate
func exportValidate(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, sink Sink) (any, error) {
		return nil, instance.factory.Validate(ctx, &sink)
	})
}

//go:wasmexport sink_describe
func exportDescribe(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, sink Sink) (any, error) {
		d, ok := instance.factory.(Describer)
		if !ok {
			return nil, nil
		}
		return d.Describe(ctx, &sink)
	})
}

//go:wasmexport sink_read
func exportRead(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, sink Sink) (any, error) {
		r, ok := instance.factory.(Reader)
		if !ok {
			return nil, abi.Errorf(abi.Unsupported, "the connector is no sdk.Reader")
		}
		return nil, r.ReadRows(ctx, &sink, os.Stdout)
	})
}

//go:wasmexport sink_open
func exportOpen(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, sink Sink) (any, error) {
		var opened io.Closer
		var err error
		if sink.Role == abi.CoordinatorRole {
			instance.coordinator, err = instance.factory.NewCoordinator(ctx, &sink)
			opened = instance.coordinator
		} else {
			instance.rows = batch.New(&sink.Schema)
			instance.writer, err = instance.factory.NewWriter(ctx, &sink)
			opened = instance.writer
		}
		if err != nil {
			return nil, err
		}
		instance.opened = opened
		var reply abi.Opened
		if w, ok := opened.(ChangelogWriter); ok {
			reply.Changelog = w.Changelog()
		}
		if w, ok := opened.(BucketedWriter); ok {
			reply.BucketBy = w.BucketBy()
		}
		if w, ok := opened.(BucketingWriter); ok {
			reply.Bucketing = w.Bucketing()
		}
		if w, ok := opened.(DisposableWriter); ok {
			reply.Disposable = w.Disposable()
		}
		if i, ok := opened.(Idler); ok {
			reply.IdleMillis = int(i.IdleInterval().Milliseconds())
		}
		return reply, nil
	})
}

//go:wasmexport sink_begin_epoch
func exportBeginEpoch(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, epoch abi.Epoch) (any, error) {
		instance.mode = epoch.Mode
		return nil, instance.writer.BeginEpoch(ctx, epoch)
	})
}

//go:wasmexport sink_bucket
func exportBucket(ptr *byte, size uint32) int32 {
	if err := instance.rows.Load(unsafe.Slice(ptr, size)); err != nil {
		return finish(nil, err)
	}
	var err error
	if instance.runs, err = appendRuns(instance.runs[:0], instance.writer.(BucketingWriter), instance.rows); err != nil {
		return finish(nil, err)
	}
	hostReply(span(instance.runs))
	return abi.StatusOK
}

//go:wasmexport sink_write
func exportWrite(ptr *byte, size uint32) int32 {
	if err := instance.rows.Load(unsafe.Slice(ptr, size)); err != nil {
		return finish(nil, err)
	}
	if err := instance.writer.Write(context.Background(), instance.rows); err != nil {
		return finish(nil, err)
	}
	if w, ok := instance.writer.(DurableWriter); ok && instance.mode == abi.Local && w.Durable() {
		return abi.StatusDurable
	}
	return abi.StatusOK
}

//go:wasmexport sink_barrier
func exportBarrier(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, epoch abi.Epoch) (any, error) {
		metadata, err := instance.writer.Barrier(ctx, epoch)
		return abi.Staged{Metadata: metadata}, err
	})
}

//go:wasmexport sink_commit
func exportCommit(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, commit abi.Commit) (any, error) {
		return instance.coordinator.Commit(ctx, commit)
	})
}

//go:wasmexport sink_abort
func exportAbort(ptr *byte, size uint32) int32 {
	return serve(ptr, size, func(ctx context.Context, abort abi.Abort) (any, error) {
		return nil, instance.coordinator.Abort(ctx, abort)
	})
}

//go:wasmexport sink_settle
func exportSettle(*byte, uint32) int32 {
	if s, ok := instance.opened.(Settler); ok {
		return finish(nil, s.Settle(context.Background()))
	}
	return abi.StatusOK
}

//go:wasmexport sink_idle
func exportIdle(*byte, uint32) int32 {
	if i, ok := instance.opened.(Idler); ok {
		return finish(nil, i.Idle(context.Background()))
	}
	return abi.StatusOK
}

//go:wasmexport sink_drop
func exportDrop(*byte, uint32) int32 {
	if instance.opened == nil {
		return abi.StatusOK
	}
	return finish(nil, instance.opened.Close())
}

func serve[T any](ptr *byte, size uint32, handle func(context.Context, T) (any, error)) int32 {
	if instance.factory == nil {
		return finish(nil, errors.New("the module registered no connector: call sdk.Register from init, since main never runs"))
	}
	var message T
	if err := json.Unmarshal(unsafe.Slice(ptr, size), &message); err != nil { // a later host may know more types
		return finish(nil, abi.Errorf(abi.InvalidConfig, "the host has sent something that is newer than this connector's SDK: %w", err))
	}
	return finish(handle(context.Background(), message))
}

func finish(reply any, err error) int32 {
	status := int32(abi.StatusOK)
	if err != nil {
		kind := abi.KindOf(err)
		if errors.Is(err, syscall.ENOTCAPABLE) {
			kind = abi.Denied
		}
		reply, status = abi.Error{Kind: kind, Message: err.Error()}, abi.StatusError
	}
	if reply != nil {
		text, _ := json.Marshal(reply) // the ABI's messages always have a JSON form
		hostReply(span(text))
	}
	return status
}

// Only the host calls the exports, which linters would otherwise take for unused.
var _ = []any{
	exportBuffer, exportValidate, exportDescribe, exportRead, exportOpen, exportBeginEpoch, exportBucket, exportWrite, exportBarrier,
	exportCommit, exportAbort, exportSettle, exportIdle, exportDrop,
}
