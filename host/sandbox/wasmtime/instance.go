//go:build cgo

package wasmtime

import (
	"context"
	"errors"
	"strings"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

const (
	maxTables        = 4
	maxTableElements = 1 << 20
)

type instance struct {
	host      engine.Host
	store     *wasmtime.Store
	interrupt interrupter
	guest     *wasmtime.Instance
	memory    *wasmtime.Memory
	functions map[string]*wasmtime.Func
	args      [9]uint64 // path_open has the most
}

func define(linker *wasmtime.Linker, index int, imp engine.Import) error {
	signature := wasmtime.NewFuncType(valueTypes(imp.Params), valueTypes(imp.Results))
	return linker.FuncNew(imp.Module, imp.Name, signature, func(caller *wasmtime.Caller, params []wasmtime.Val) ([]wasmtime.Val, *wasmtime.Trap) {
		i := caller.Data().(*instance)
		if i.memory == nil { // called from the module's start function
			i.memory = caller.GetExport("memory").Memory()
		}
		args := i.args[:len(params)]
		for n, param := range params {
			if imp.Params[n] == 'I' {
				args[n] = uint64(param.I64())
			} else {
				args[n] = uint64(uint32(param.I32()))
			}
		}
		result, err := i.host.Import(index, i.memory.UnsafeData(caller), args)
		switch {
		case err != nil:
			return nil, wasmtime.NewTrap(err.Error())
		case imp.Results == "":
			return nil, nil
		case imp.Results == "I":
			return []wasmtime.Val{wasmtime.ValI64(int64(result))}, nil
		default:
			return []wasmtime.Val{wasmtime.ValI32(int32(result))}, nil
		}
	})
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
	i := &instance{host: host, functions: map[string]*wasmtime.Func{}}
	i.store = wasmtime.NewStoreWithData(m.owner.engine, i)
	i.store.Limiter(maxMemory, maxTableElements, 1, maxTables, 1)
	i.interrupt = newInterrupter(i.store)
	returned := i.interrupt.watch(ctx)
	guest, err := m.owner.linker.Instantiate(i.store, m.compiled)
	returned()
	if err != nil {
		i.Close()
		return nil, brief(err)
	}
	i.guest, i.memory = guest, guest.GetExport(i.store, "memory").Memory()
	return i, nil
}

func (i *instance) Call(ctx context.Context, export string, args ...uint32) (uint32, error) {
	f := i.functions[export]
	if f == nil {
		f = i.guest.GetFunc(i.store, export)
		i.functions[export] = f
	}
	params := make([]any, len(args))
	for n, arg := range args {
		params[n] = int32(arg)
	}
	defer i.interrupt.watch(ctx)()
	result, err := f.Call(i.store, params...)
	if err != nil {
		return 0, brief(err)
	}
	value, _ := result.(int32)
	return uint32(value), nil
}

// brief drops the backtrace that wasmtime puts before a trap's cause.
func brief(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(strings.TrimPrefix(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]), "wasm trap: "))
}

func (i *instance) Memory() engine.Memory { return i.memory.UnsafeData(i.store) }

func (i *instance) Close() { i.store.Close() }
