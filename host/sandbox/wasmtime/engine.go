//go:build cgo

package wasmtime

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

// Available reports whether this build has the engine.
const Available = true

// stackSize is the most that wasmtime allows. Its default is too small for Go guests.
const stackSize = 2 << 20

type wasmtimeEngine struct {
	engine   *wasmtime.Engine
	linker   *wasmtime.Linker
	clock    *clock
	cacheDir string
}

// New returns the engine. Compiled code is kept in cacheDir unless that is empty.
func New(imports []engine.Import, cacheDir string) (engine.Engine, error) {
	config := wasmtime.NewConfig()
	config.SetEpochInterruption(true)
	config.SetMaxWasmStack(stackSize)
	// WebAssembly 2.0 and no more: that is what both engines run, and a second memory or a garbage
	// collected heap would slip past the memory cap.
	config.SetWasmMultiMemory(false)
	config.SetWasmMemory64(false)
	config.SetWasmThreads(false)
	config.SetWasmTailCall(false)
	config.SetWasmRelaxedSIMD(false)
	config.SetWasmGC(false)
	config.SetWasmFunctionReferences(false)
	e := &wasmtimeEngine{engine: wasmtime.NewEngineWithConfig(config), cacheDir: cacheDir}
	e.linker, e.clock = wasmtime.NewLinker(e.engine), newClock(e.engine.IncrementEpoch)
	if err := defineGrow(e.linker); err != nil {
		e.Close()
		return nil, err
	}
	for index, imp := range imports {
		if err := define(e.linker, index, imp); err != nil {
			e.Close()
			return nil, err
		}
	}
	return e, nil
}

func (e *wasmtimeEngine) Compile(wasm []byte, digest string) (engine.Module, error) {
	outline, err := rewrite.Inspect(wasm)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(e.cacheDir, digest+".wasmtime44-r"+rewrite.Version)
	if e.cacheDir != "" && intact(path) {
		// wasmtime refuses a file made by another version, configuration or processor.
		if compiled, err := wasmtime.NewModuleDeserializeFile(e.engine, path); err == nil {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // pruning goes by last use
			return &module{outline, e, compiled}, nil
		}
	}
	rewritten, err := rewrite.Rewrite(wasm, rewrite.Epochs)
	if err != nil {
		return nil, err
	}
	startCompilerThreads()
	compiled, err := wasmtime.NewModule(e.engine, rewritten)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	if e.cacheDir != "" {
		_ = store(compiled, path) // without the cache the next start is only slower
	}
	return &module{outline, e, compiled}, nil
}

// intact checks the checksum that ends a stored file. wasmtime has none, and would run damaged code.
func intact(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, info.Size()-crc32.Size); err != nil {
		return false
	}
	stored, err := io.ReadAll(file)
	return err == nil && bytes.Equal(stored, sum.Sum(nil))
}

func store(compiled *wasmtime.Module, path string) error {
	code, err := compiled.Serialize()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(binary.BigEndian.AppendUint32(code, crc32.ChecksumIEEE(code)))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (e *wasmtimeEngine) Close() {
	e.clock.stop()
	e.linker.Close()
	e.engine.Close()
}

type module struct {
	*rewrite.Outline
	owner    *wasmtimeEngine
	compiled *wasmtime.Module
}

func (m *module) Close() { m.compiled.Close() }
