package wazero

import (
	"context"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

type instanceKey struct{}

// define offers the host's imports, and those that rewriting adds.
func define(ctx context.Context, runtime wazero.Runtime, imports []engine.Import) error {
	builders := map[string]wazero.HostModuleBuilder{}
	offer := func(imp engine.Import, serve func(i *instance, stack []uint64) error) {
		if builders[imp.Module] == nil {
			builders[imp.Module] = runtime.NewHostModuleBuilder(imp.Module)
		}
		f := api.GoFunc(func(ctx context.Context, stack []uint64) {
			i := ctx.Value(instanceKey{}).(*instance)
			// Ticking after every import covers a guest that spends its time in them.
			if i.ended = serve(i, stack); i.ended == nil {
				i.ended = i.tick(ctx)
			}
			if i.ended != nil {
				panic(i.ended) // wazero's way to end a call
			}
		})
		builders[imp.Module].NewFunctionBuilder().WithGoFunction(f, valueTypes(imp.Params), valueTypes(imp.Results)).Export(imp.Name)
	}
	for index, imp := range imports {
		offer(imp, func(i *instance, stack []uint64) error { return i.serve(index, imp.Signature, stack) })
	}
	offer(engine.Import{Module: rewrite.ImportModule, Name: rewrite.ImportTick}, func(*instance, []uint64) error { return nil })
	offer(engine.Import{Module: rewrite.ImportModule, Name: rewrite.ImportGrow, Signature: engine.Signature{Params: "I", Results: "i"}}, (*instance).grow)
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (i *instance) serve(index int, signature engine.Signature, stack []uint64) error {
	args := stack[:len(signature.Params)]
	for n := range args {
		if signature.Params[n] == 'i' {
			args[n] = uint64(uint32(args[n])) // the upper half of an i32's slot is undefined
		}
	}
	result, err := i.host.Import(index, i.Memory(), args)
	if signature.Results != "" {
		stack[0] = result
	}
	return err
}

func (i *instance) grow(stack []uint64) error {
	bytes := int64(stack[0])
	if stack[0] = 0; i.allowance.Grow(bytes) {
		stack[0] = 1
	}
	return nil
}

func valueTypes(letters string) []api.ValueType {
	types := make([]api.ValueType, len(letters))
	for i, letter := range letters {
		if types[i] = api.ValueTypeI32; letter == 'I' {
			types[i] = api.ValueTypeI64
		}
	}
	return types
}
