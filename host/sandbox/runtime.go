// Package sandbox runs connector modules. An Instance is one running module with its imports; it
// can reach only what it was granted, and whatever it does ends in an error, never in a crash of
// the host. Every pointer, length and message from a guest is untrusted input.
package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/symbols"
	"github.com/sinkhost/sinkhost/host/sandbox/wasmtime"
	"github.com/sinkhost/sinkhost/host/sandbox/wazero"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Engines returns the engines that this build has, the default first.
func Engines() []string {
	if wasmtime.Available {
		return []string{"wasmtime", "wazero"}
	}
	return []string{"wazero"}
}

// Runtime compiles modules on one engine.
type Runtime struct {
	engine         engine.Engine
	name, cacheDir string
}

// NewRuntime starts the named engine. Compiled code is kept in cacheDir, which PrepareCache has
// accepted, unless that is empty.
func NewRuntime(name, cacheDir string) (*Runtime, error) {
	var e engine.Engine
	var err error
	switch name {
	case "wasmtime":
		e, err = wasmtime.New(offered, cacheDir)
	case "wazero":
		e, err = wazero.New(offered, cacheDir)
	default:
		err = fmt.Errorf("unknown engine %q; use wasmtime or wazero", name)
	}
	if err != nil {
		return nil, err
	}
	return &Runtime{engine: e, name: name, cacheDir: cacheDir}, nil
}

// Close frees the engine, once every module is closed.
func (r *Runtime) Close() { r.engine.Close() }

// Digest returns the SHA-256 of a module file, in hex.
func Digest(wasm []byte) string {
	sum := sha256.Sum256(wasm)
	return hex.EncodeToString(sum[:])
}

// Module is a compiled connector whose imports and exports fit the ABI.
type Module struct {
	compiled   engine.Module
	exports    map[string]engine.Signature
	memorySize int64
	symbols    *symbols.Table
}

// Compile compiles a module, or takes it from the cache. wasm must not change afterwards.
func (r *Runtime) Compile(wasm []byte, guarantee abi.Guarantee) (*Module, error) {
	compiled, err := r.engine.Compile(wasm, manifest.CodeDigest(wasm))
	if r.cacheDir != "" {
		pruneCache(r.cacheDir, cacheLimit)
	}
	if err != nil {
		return nil, fmt.Errorf("the module is not WebAssembly that sinkhost runs: %w", err)
	}
	m := &Module{compiled: compiled, exports: compiled.Exports(), symbols: symbols.Read(wasm)}
	if err := m.check(guarantee); err != nil {
		compiled.Close()
		return nil, err
	}
	return m, nil
}

// Exports reports whether the module exports a function.
func (m *Module) Exports(name string) bool {
	_, ok := m.exports[name]
	return ok
}

// Close frees the code, once every instance is closed.
func (m *Module) Close() { m.compiled.Close() }

// exportInitialize is where a WASI reactor runs its constructors.
const exportInitialize = "_initialize"

func (m *Module) check(guarantee abi.Guarantee) error {
	for _, imp := range m.compiled.Imports() {
		i := slices.IndexFunc(offered, func(o engine.Import) bool { return o.Module == imp.Module && o.Name == imp.Name })
		if i < 0 {
			return fmt.Errorf("the module imports %.100q from %.100q, which this sinkhost does not offer", imp.Name, imp.Module)
		}
		if offered[i] != imp {
			return fmt.Errorf("the module imports %q with the wrong type", imp.Name)
		}
	}
	var ok bool
	if m.memorySize, ok = m.compiled.MemorySize(); !ok {
		return errors.New(`the module does not export its memory as "memory"`)
	}
	call, coordinates := engine.Signature{Params: "ii", Results: "i"}, guarantee == abi.ExactlyOnce
	for _, export := range []struct {
		name      string
		signature engine.Signature
		required  bool
	}{
		{abi.ExportBuffer, engine.Signature{Params: "i", Results: "i"}, true},
		{abi.ExportValidate, call, true}, {abi.ExportOpen, call, true}, {abi.ExportBeginEpoch, call, true},
		{abi.ExportWrite, call, true}, {abi.ExportBarrier, call, true}, {abi.ExportDrop, call, true},
		{abi.ExportCommit, call, coordinates}, {abi.ExportAbort, call, coordinates},
		{abi.ExportDescribe, call, false}, {abi.ExportRead, call, false}, {abi.ExportBucket, call, false},
		{abi.ExportSettle, call, false}, {abi.ExportIdle, call, false}, {exportInitialize, engine.Signature{}, false},
	} {
		if signature, ok := m.exports[export.name]; !ok && export.required {
			return fmt.Errorf("the module does not export %s", export.name)
		} else if ok && signature != export.signature {
			return fmt.Errorf("the module exports %s with the wrong type", export.name)
		}
	}
	return nil
}
