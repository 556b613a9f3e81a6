package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// Limits bounds one instance. Each must be above 0.
type Limits struct {
	// Memory caps the guest's memory, in bytes.
	Memory int64
	// Compute is how long a call may run without I/O, not counting the time that it waits.
	Compute time.Duration
	// Stall is how long a call may go without I/O, waiting included.
	Stall time.Duration
}

// Config is what an instance is given.
type Config struct {
	Grants *grant.Grants
	// Revoked, if set, ends when the instance is no longer entitled to its grants or secrets.
	Revoked context.Context
	// Denied, if set, hears of each address or path that is refused, on any goroutine.
	Denied   func(error)
	Limits   Limits
	Account  *quota.Account
	Counters *Counters
	// Secrets are taken out of all text that leaves the guest.
	Secrets redact.Secrets
	// Log takes what the host says of the instance, and GuestLog what the guest says itself.
	Log, GuestLog *slog.Logger
	// Meddler, if set, watches the instance's steps and injects faults.
	Meddler Meddler
	// Closed, if set, is called when the instance is closed, and may be when it fails to start.
	Closed func()
}

// cancelGrace is how long a cancelled call gets to finish, and then again to notice that its
// connections are gone. A call that returns by itself leaves the instance able to run sink_drop.
const cancelGrace = 2 * time.Second

var (
	// ErrCrashed is in the chain of an error that a trap caused.
	ErrCrashed = errors.New("the connector crashed")
	// ErrStalled is in the chain of an error that Limits.Stall caused.
	ErrStalled = errors.New("the connector made no progress")
)

// Instance is one running connector. Its owner makes one call at a time.
type Instance struct {
	// turn is held during a call, against the goroutine that calls sink_idle.
	turn     sync.Mutex
	stopIdle func()

	module *Module
	guest  engine.Instance
	config Config
	system *wasi.System
	meter  *meter
	// unwatch stops waiting for Config.Revoked.
	unwatch        func() bool
	stdout, stderr output
	encoders       handles[encoder]
	decoders       handles[decoder]
	// codecBytes is what those hold of the host's memory.
	codecBytes int64
	schema     *batch.Schema
	opened     bool
	// broken is why the guest can no longer be called.
	broken error

	inputAt, inputSize uint32
	current            call
}

// call is the state of the call in progress.
type call struct {
	ctx context.Context
	// batchAt is where the batch of a sink_write lies.
	batchAt uint32
	reply   []byte
	result  []byte
	// fault is why an import ended the call.
	fault error
}

// Start makes an instance and runs the module's initialization.
func (m *Module) Start(ctx context.Context, config Config) (*Instance, error) {
	if m.memorySize > config.Limits.Memory {
		return nil, config.overMemory(fmt.Sprintf("the connector starts with %d MiB of memory, above", m.memorySize>>20))
	}
	i := &Instance{module: m, config: config, encoders: handles[encoder]{}, decoders: handles[decoder]{}}
	i.meter = &meter{watchdog: newWatchdog(config.Limits, config.Account), config: &i.config, memory: config.Account.Hold(quota.Memory)}
	i.meter.resume = time.Now().Add(config.Account.Spend(quota.CPU, 0))
	if err := i.meter.hold(m.memorySize); err != nil {
		return nil, err
	}
	i.stdout = output{log: config.GuestLog.With("from", "stdout"), level: slog.LevelInfo, secrets: config.Secrets}
	i.stderr = output{log: config.GuestLog.With("from", "stderr"), level: slog.LevelWarn, secrets: config.Secrets}
	i.system = wasi.New(config.Grants, config.Account, i.meter, &i.stdout, &i.stderr)
	if config.Revoked != nil {
		i.unwatch = context.AfterFunc(config.Revoked, func() {
			i.meter.kill(context.Cause(config.Revoked))
			i.system.Disconnect()
		})
	}
	defer i.windDownWith(ctx)()
	err := i.guarded(ctx, "start-up", func(running context.Context) (err error) {
		if i.guest, err = m.compiled.Instantiate(running, importer{i}, config.Limits.Memory); err != nil {
			return err
		}
		if _, ok := m.exports[exportInitialize]; ok {
			_, err = i.guest.Call(running, exportInitialize)
		}
		return err
	})
	if err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

// overMemory completes a sentence about the memory of one instance.
func (c *Config) overMemory(start string) error {
	return c.Account.Note(quota.InstanceMemory,
		abi.Errorf(abi.Exhausted, "%s the limit of %d MiB (quota %s, --max-memory)", start, c.Limits.Memory>>20, quota.InstanceMemory))
}

// Close runs sink_drop, if the instance was opened and can still run, and frees everything.
func (i *Instance) Close() {
	if i.stopIdle != nil {
		i.stopIdle()
	}
	if i.opened && i.broken == nil && i.meter.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel() // sink_drop gets the grace of a cancelled call
		if err := i.call(ctx, abi.ExportDrop, nil, nil); err != nil {
			i.config.Log.Warn("closing the connector failed", "error", err)
		}
	}
	i.broken = errors.New("the connector is closed")
	i.meter.kill(i.broken)
	i.system.Close()
	if i.guest != nil {
		i.guest.Close()
		i.guest = nil
	}
	if i.unwatch != nil {
		i.unwatch()
	}
	if _ = i.meter.hold(-i.meter.memory.Size()); i.config.Closed != nil {
		i.config.Closed()
	}
}

// guarded runs guest code under the watchdog. Any error of run breaks the instance.
func (i *Instance) guarded(ctx context.Context, what string, run func(running context.Context) error) error {
	if i.broken != nil {
		return i.broken
	}
	i.current = call{ctx: ctx}
	_ = i.system.TakeDenial()
	i.meter.begin()
	err := context.Cause(i.meter.ctx)
	if err == nil {
		err = run(i.meter.ctx)
	}
	frames := i.frames(err) // while the tenant still pays for the time
	i.meter.end()
	i.stdout.flush()
	if err != nil {
		i.broken = i.explain(what, err, frames)
		return i.broken
	}
	i.stderr.flush()
	i.broken = context.Cause(i.meter.ctx) // stopped just as it returned; this call's answer stands
	return nil
}

// takeTurn waits for a sink_idle in progress, which the end of ctx winds down like the caller's own
// call. Call the result when done with the guest.
func (i *Instance) takeTurn(ctx context.Context) (release func()) {
	returned := i.windDownWith(ctx)
	i.turn.Lock()
	return func() {
		returned()
		i.turn.Unlock()
	}
}

// windDownWith ends the call in steps once ctx ends. Call the result when the call has returned.
func (i *Instance) windDownWith(ctx context.Context) (returned func()) {
	done, finished := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(finished)
		for _, step := range []func(){
			i.system.Disconnect,
			func() {
				i.meter.kill(abi.Errorf(abi.OutcomeUnknown, "the connector was stopped: %w", context.Cause(ctx)))
			},
		} {
			select {
			case <-done:
				return
			case <-time.After(cancelGrace):
				step()
			}
		}
	})
	return func() {
		if !stop() {
			close(done)
			<-finished
		}
	}
}

// invoke has fill put size bytes into the guest's input buffer, and runs an export on them.
func (i *Instance) invoke(ctx context.Context, export string, size int, fill func([]byte)) (status uint32, err error) {
	err = i.guarded(ctx, export, func(running context.Context) (err error) {
		if size > int(i.inputSize) {
			i.inputSize = uint32(max(size+min(size/4, 4<<20), 4<<10))
			if i.inputAt, err = i.guest.Call(running, abi.ExportBuffer, i.inputSize); err != nil {
				return err
			}
			if i.inputAt == 0 || i.inputAt%8 != 0 || int(i.inputAt)+int(i.inputSize) > len(i.guest.Memory()) {
				return fmt.Errorf("%s returned %#x, which is not a multiple of 8 with room for %d bytes", abi.ExportBuffer, i.inputAt, i.inputSize)
			}
		}
		fill(i.guest.Memory().Bytes(uint64(i.inputAt), uint64(size)))
		if export == abi.ExportWrite {
			i.current.batchAt = i.inputAt
		}
		status, err = i.guest.Call(running, export, i.inputAt, uint32(size))
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case status == abi.StatusError:
		return 0, i.failure(export)
	case status != abi.StatusOK && (status != abi.StatusDurable || export != abi.ExportWrite):
		return 0, abi.Errorf(abi.Fatal, "%s returned the unknown status %d", export, status)
	}
	return status, nil
}

var errorKinds = []abi.ErrorKind{
	abi.InvalidConfig, abi.TargetMismatch, abi.BadData, abi.Denied, abi.Exhausted, abi.Retryable, abi.OutcomeUnknown, abi.Fenced,
}

func (i *Instance) failure(export string) error {
	var failure abi.Error
	if err := json.Unmarshal(i.current.reply, &failure); err != nil || failure.Message == "" {
		return abi.Errorf(abi.Fatal, "%s failed without saying why", export)
	}
	if denial := i.system.TakeDenial(); denial != nil && failure.Kind == abi.Denied && !strings.Contains(failure.Message, "allow it with") {
		return i.config.Secrets.Error(denial)
	}
	if !slices.Contains(errorKinds, failure.Kind) && (failure.Kind != abi.Unsupported || export != abi.ExportRead) {
		failure.Kind = abi.Fatal
	}
	failure.Message = i.clip(failure.Message)
	return &failure
}

// call runs an export that takes a JSON message and may give one. Either may be nil.
func (i *Instance) call(ctx context.Context, export string, input, reply any) error {
	var text []byte
	if input != nil {
		var err error
		if text, err = json.Marshal(input); err != nil {
			return err
		} else if i.config.Meddler != nil {
			text = i.config.Meddler.Message(text)
		}
	}
	defer i.takeTurn(ctx)()
	if _, err := i.invoke(ctx, export, len(text), func(buffer []byte) { copy(buffer, text) }); err != nil {
		return err
	}
	if reply != nil && len(i.current.reply) > 0 {
		if err := json.Unmarshal(i.current.reply, reply); err != nil {
			return abi.Errorf(abi.Fatal, "the reply of %s is not valid: %s", export, i.clip(err.Error()))
		}
	}
	return nil
}
