//go:build cgo

package wasmtime

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"runtime/cgo"
	"strconv"
	"strings"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

type instance struct {
	outline   *rewrite.Outline
	host      engine.Host
	allowance engine.Allowance
	clock     *clock
	store     *wasmtime.Store
	handle    cgo.Handle
	guest     *wasmtime.Instance
	memory    *wasmtime.Memory
	functions map[string]*wasmtime.Func
	args      [9]uint64 // path_open has the most

	// ctx belongs to the running call, and ended is why the host ended that.
	ctx   context.Context
	ended error
	// ticked is the epoch of the last Host.Tick.
	ticked uint64
}

func defineGrow(linker *wasmtime.Linker) error {
	signature := wasmtime.NewFuncType(valueTypes("I"), valueTypes("i"))
	return linker.FuncNew(rewrite.ImportModule, rewrite.ImportGrow, signature, func(caller *wasmtime.Caller, params []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
		if caller.Data().(*instance).allowance.Grow(params[0].I64()) {
			return []wasmtime.Val{wasmtime.ValI32(1)}, nil
		}
		return []wasmtime.Val{wasmtime.ValI32(0)}, nil
	})
}

func define(linker *wasmtime.Linker, index int, imp engine.Import) error {
	signature := wasmtime.NewFuncType(valueTypes(imp.Params), valueTypes(imp.Results))
	return linker.FuncNew(imp.Module, imp.Name, signature, func(caller *wasmtime.Caller, params []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
		i := caller.Data().(*instance)
		args := i.args[:len(params)]
		for n, param := range params {
			if imp.Params[n] == 'I' {
				args[n] = uint64(param.I64())
			} else {
				args[n] = uint64(uint32(param.I32()))
			}
		}
		result, err := i.serve(index, i.memory.UnsafeData(caller), args)
		switch {
		case err != nil:
			i.ended = err
			return nil, wasmtime.NewTrap("ended by the host")
		case imp.Results == "":
			return nil, nil
		case imp.Results == "I":
			return []wasmtime.Val{wasmtime.ValI64(int64(result))}, nil
		default:
			return []wasmtime.Val{wasmtime.ValI32(int32(result))}, nil
		}
	})
}

func (i *instance) serve(index int, memory engine.Memory, args []uint64) (uint64, error) {
	i.clock.leave() // an import may wait for long
	defer i.clock.enter()
	result, err := i.host.Import(index, memory, args)
	if err != nil {
		return 0, err
	}
	return result, i.tick() // a row of slow imports passes no epoch check
}

// tick returns why the running call must end, if it must.
func (i *instance) tick() error {
	if epoch := i.clock.epoch.Load(); epoch != i.ticked && i.ctx.Err() == nil {
		err := i.host.Tick()
		if i.ticked = i.clock.epoch.Load(); err != nil {
			return err
		}
	}
	return context.Cause(i.ctx)
}

func valueTypes(letters string) []*wasmtime.ValType {
	types := make([]*wasmtime.ValType, len(letters))
	for i, letter := range letters {
		kind := wasmtime.KindI32
		if letter == 'I' {
			kind = wasmtime.KindI64
		}
		types[i] = wasmtime.NewValType(kind)
	}
	return types
}

func (m *module) Instantiate(ctx context.Context, host engine.Host, maxMemory int64) (engine.Instance, error) {
	allowance, err := engine.NewAllowance(m, host, maxMemory)
	if err != nil {
		return nil, err
	}
	i := &instance{outline: m.Outline, host: host, allowance: allowance, clock: m.owner.clock, ctx: ctx, functions: map[string]*wasmtime.Func{}}
	i.store = wasmtime.NewStoreWithData(m.owner.engine, i)
	i.store.Limiter(maxMemory, rewrite.MaxElements, 1, rewrite.MaxTables, 1) // a second line behind the allowance
	i.watchEpochs()
	if i.guest, err = m.owner.linker.Instantiate(i.store, m.compiled); err != nil {
		i.Close()
		return nil, brief(err)
	}
	i.memory = i.guest.GetExport(i.store, "memory").Memory()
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
		f = i.guest.GetFunc(i.store, export)
		i.functions[export] = f
	}
	params := make([]any, len(args))
	for n, arg := range args {
		params[n] = int32(arg)
	}
	i.ctx = ctx
	i.clock.enter()
	defer i.clock.leave()
	result, err := f.Call(i.store, params...)
	if err != nil {
		return 0, &engine.Trap{Cause: cmp.Or(i.ended, brief(err)), Frames: i.outline.Origins(rewrite.Epochs, stackOf(err))}
	}
	value, _ := result.(int32)
	return uint32(value), nil
}

// brief drops the backtrace that wasmtime puts before a trap's cause.
func brief(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(strings.TrimPrefix(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]), "wasm trap: "))
}

// frameLine is a line of a backtrace. It has no text of the guest's, since a rewritten module has no names.
var frameLine = regexp.MustCompile(`(?m)^ *\d+: +(?:0x([0-9a-f]+) - )?<unknown>!<wasm function (\d+)>`)

// stackOf reads the frames from the text, since the binding has no other way to those of a call that the host ended.
func stackOf(err error) (stack []rewrite.Place) {
	for _, match := range frameLine.FindAllStringSubmatch(err.Error(), -1) {
		offset, _ := strconv.ParseInt(match[1], 16, 64)
		function, _ := strconv.Atoi(match[2])
		stack = append(stack, rewrite.Place{Function: function, Offset: int(offset)})
	}
	return stack
}

func (i *instance) Memory() engine.Memory { return i.memory.UnsafeData(i.store) }

func (i *instance) Close() {
	i.store.Close()
	if i.handle != 0 {
		i.handle.Delete()
		i.handle = 0
	}
}
