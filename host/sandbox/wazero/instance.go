package wazero

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

const (
	tickInterval = 2 * time.Millisecond
	// maxStack bounds the buffer on the Go heap in which a call's stack lies. wazero doubles it from
	// 10 KiB, so a guest can use 5 MiB. Alone, wazero would go on to between 50 and 100 MB.
	maxStack = 8 << 20
	// maxIdleStack is the largest that an export keeps for its next call.
	maxIdleStack = 128 << 10
)

var errStackOverflow = errors.New("stack overflow")

type instance struct {
	module    *module
	guest     api.Module
	host      engine.Host
	allowance engine.Allowance
	memory    *mappedMemory
	functions map[string]*function

	// running is the function in the current call, and ended is why the host ended that.
	running *function
	ended   error
	ticked  time.Time
}

type function struct {
	api.Function
	// stack is a private field of wazero's. Its length is the only true measure of a guest's stack:
	// a count of calls would miss that one frame can be a megabyte.
	stack reflect.Value
}

func (m *module) Instantiate(ctx context.Context, host engine.Host, maxMemory int64) (engine.Instance, error) {
	allowance, err := engine.NewAllowance(m, host, maxMemory)
	if err != nil {
		return nil, err
	}
	i := &instance{module: m, host: host, allowance: allowance, functions: map[string]*function{}, ticked: time.Now()}
	if i.memory, err = reserve(maxMemory); err != nil {
		return nil, err
	}
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	if i.guest, err = m.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, i.memory), m.compiled, config); err != nil {
		i.memory.release()
		return nil, brief(err)
	}
	if m.HasStart() {
		if _, err := i.Call(ctx, rewrite.ExportStart); err != nil {
			i.Close()
			return nil, err
		}
	}
	return i, nil
}

func (i *instance) Call(ctx context.Context, export string, args ...uint32) (uint32, error) {
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	f := i.functions[export]
	if f == nil {
		f = &function{Function: i.guest.ExportedFunction(export)}
		f.stack = reflect.ValueOf(f.Function).Elem().FieldByName("stack")
		i.functions[export] = f
	}
	values := make([]uint64, max(len(args), 1))
	for n, arg := range args {
		values[n] = uint64(arg)
	}
	runtime.LockOSThread() // for Host.Tick
	defer runtime.UnlockOSThread()
	i.running = f
	err := f.CallWithStack(context.WithValue(ctx, instanceKey{}, i), values)
	if i.running = nil; f.stack.Len() > maxIdleStack {
		delete(i.functions, export)
	}
	if err != nil {
		return 0, &engine.Trap{Cause: cmp.Or(i.ended, brief(err)), Frames: i.module.Origins(rewrite.Countdown, i.module.stackOf(err))}
	}
	return uint32(values[0]), nil
}

// tick returns why the running call must end, if it must. Being Go code, it is also where the
// scheduler and the garbage collector get hold of a guest's goroutine.
func (i *instance) tick(ctx context.Context) error {
	if i.running.stack.Len() > maxStack {
		return errStackOverflow
	}
	if time.Since(i.ticked) >= tickInterval && ctx.Err() == nil {
		err := i.host.Tick()
		if i.ticked = time.Now(); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// brief drops the stack trace that wazero appends to a trap.
func brief(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(strings.TrimPrefix(first, "wasm error: "))
}

func (i *instance) Memory() engine.Memory {
	memory := i.guest.Memory()
	all, _ := memory.Read(0, memory.Size())
	return all
}

func (i *instance) Close() {
	_ = i.guest.Close(context.Background())
	i.memory.release()
}
