// Package wazero runs connectors on wazero, which needs no C compiler.
package wazero

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

type hostKey struct{}

type wazeroEngine struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	cacheDir string
	// uncached compiles when the cache fails, which wazero reports like an invalid module.
	uncached engine.Engine
}

// New returns the engine. Compiled code is kept in cacheDir unless that is empty.
func New(imports []engine.Import, cacheDir string) (engine.Engine, error) {
	ctx := context.Background()
	e := &wazeroEngine{cacheDir: cacheDir}
	config := wazero.NewRuntimeConfig().WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	if cacheDir != "" {
		var err error
		if e.cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(e.cache)
		if e.uncached, err = New(imports, ""); err != nil {
			return nil, err
		}
	}
	e.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	builders := map[string]wazero.HostModuleBuilder{}
	for index, imp := range imports {
		if builders[imp.Module] == nil {
			builders[imp.Module] = e.runtime.NewHostModuleBuilder(imp.Module)
		}
		builders[imp.Module].NewFunctionBuilder().
			WithGoModuleFunction(hostFunction(index, imp.Signature), valueTypes(imp.Params), valueTypes(imp.Results)).
			Export(imp.Name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			e.Close()
			return nil, err
		}
	}
	return e, nil
}

func hostFunction(index int, signature engine.Signature) api.GoModuleFunc {
	return func(ctx context.Context, guest api.Module, stack []uint64) {
		args := stack[:len(signature.Params)]
		for i := range args {
			if signature.Params[i] == 'i' {
				args[i] = uint64(uint32(args[i])) // the upper half of an i32's slot is undefined
			}
		}
		result, err := ctx.Value(hostKey{}).(engine.Host).Import(index, memoryOf(guest), args)
		if err != nil {
			panic(err) // wazero's way to end a call
		}
		if signature.Results != "" {
			stack[0] = result
		}
	}
}

func memoryOf(guest api.Module) engine.Memory {
	memory := guest.Memory()
	all, _ := memory.Read(0, memory.Size())
	return all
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

func signatureOf(f api.FunctionDefinition) engine.Signature {
	letters := func(types []api.ValueType) (s string) {
		for _, t := range types {
			switch t {
			case api.ValueTypeI32:
				s += "i"
			case api.ValueTypeI64:
				s += "I"
			default:
				s += "?"
			}
		}
		return s
	}
	return engine.Signature{Params: letters(f.ParamTypes()), Results: letters(f.ResultTypes())}
}

func (e *wazeroEngine) Compile(wasm []byte, digest string) (engine.Module, error) {
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	compiled, err := e.runtime.CompileModule(ctx, wasm)
	switch {
	case err == nil:
		return &module{runtime: e.runtime, compiled: compiled}, nil
	case e.uncached == nil:
		return nil, err
	}
	m, err := e.uncached.Compile(wasm, digest)
	if err == nil {
		e.emptyCache()
	}
	return m, err
}

// emptyCache removes every file, since wazero does not say which one is damaged.
func (e *wazeroEngine) emptyCache() {
	names, _ := fs.Glob(os.DirFS(e.cacheDir), "wazero-*/*")
	for _, name := range names {
		if !strings.HasSuffix(name, ".tmp") { // another process is writing those
			_ = os.Remove(filepath.Join(e.cacheDir, name))
		}
	}
}

func (e *wazeroEngine) Close() {
	_ = e.runtime.Close(context.Background())
	if e.cache != nil {
		_ = e.cache.Close(context.Background())
		e.uncached.Close()
	}
}

type module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

func (m *module) Imports() (imports []engine.Import) {
	for _, f := range m.compiled.ImportedFunctions() {
		from, name, _ := f.Import()
		imports = append(imports, engine.Import{Module: from, Name: name, Signature: signatureOf(f)})
	}
	for _, memory := range m.compiled.ImportedMemories() {
		from, name, _ := memory.Import()
		imports = append(imports, engine.Import{Module: from, Name: name, Signature: engine.Signature{Params: "?"}})
	}
	return imports
}

func (m *module) Exports() map[string]engine.Signature {
	exports := map[string]engine.Signature{}
	for name, f := range m.compiled.ExportedFunctions() {
		exports[name] = signatureOf(f)
	}
	return exports
}

func (m *module) MemorySize() (int64, bool) {
	memory, ok := m.compiled.ExportedMemories()["memory"]
	if !ok {
		return 0, false
	}
	return int64(memory.Min()) << 16, true
}

func (m *module) Instantiate(ctx context.Context, host engine.Host, maxMemory int64) (engine.Instance, error) {
	memory, err := reserve(maxMemory)
	if err != nil {
		return nil, err
	}
	ctx = experimental.WithMemoryAllocator(context.WithValue(ctx, hostKey{}, host), memory)
	guest, err := m.runtime.InstantiateModule(ctx, m.compiled, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		memory.release()
		return nil, brief(err)
	}
	return &instance{guest: guest, host: host, memory: memory, functions: map[string]api.Function{}}, nil
}

func (m *module) Close() { _ = m.compiled.Close(context.Background()) }

type instance struct {
	guest     api.Module
	host      engine.Host
	memory    *mappedMemory
	functions map[string]api.Function
}

func (i *instance) Call(ctx context.Context, export string, args ...uint32) (uint32, error) {
	f := i.functions[export]
	if f == nil {
		f = i.guest.ExportedFunction(export)
		i.functions[export] = f
	}
	stack := make([]uint64, max(len(args), 1))
	for n, arg := range args {
		stack[n] = uint64(arg)
	}
	if err := f.CallWithStack(context.WithValue(ctx, hostKey{}, i.host), stack); err != nil {
		return 0, brief(err)
	}
	return uint32(stack[0]), nil
}

// brief drops the stack trace that wazero appends to a trap.
func brief(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(strings.TrimPrefix(first, "wasm error: "))
}

func (i *instance) Memory() engine.Memory { return memoryOf(i.guest) }

func (i *instance) Close() {
	_ = i.guest.Close(context.Background())
	i.memory.release()
}
