// Package wazero runs connectors on wazero, which needs no C compiler.
package wazero

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tetratelabs/wazero"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

type wazeroEngine struct {
	imports  []engine.Import
	cacheDir string
}

// New returns the engine. Compiled code is kept in cacheDir unless that is empty.
func New(imports []engine.Import, cacheDir string) (engine.Engine, error) {
	return &wazeroEngine{imports, cacheDir}, nil
}

// module has a wazero runtime to itself. A shared one would remember the function types of every
// module that it ever saw.
type module struct {
	*rewrite.Outline
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	compiled wazero.CompiledModule
	// codeStart is where wazero counts offsets from.
	codeStart int
}

func (e *wazeroEngine) Compile(wasm []byte, _ string) (engine.Module, error) {
	outline, err := rewrite.Inspect(wasm)
	if err != nil {
		return nil, err
	}
	// wazero wants the module even for cached code, which it finds by the hash of these bytes.
	rewritten, err := rewrite.Rewrite(wasm, rewrite.Countdown)
	if err != nil {
		return nil, err
	}
	m := &module{Outline: outline, codeStart: rewrite.CodeStart(rewritten)}
	if m.HasLines() {
		rewritten = append(rewritten, askForOffsets...)
	}
	if err = m.compile(rewritten, e.imports, e.cacheDir); err != nil && e.cacheDir != "" {
		// wazero reports a failure of the cache like one of the module.
		if err = m.compile(rewritten, e.imports, ""); err == nil {
			e.emptyCache()
		}
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// compile uses only the calling goroutine. That leaves the other cores alone, and a panic of the
// compiler in a goroutine of wazero's would end the process.
func (m *module) compile(wasm []byte, imports []engine.Import, cacheDir string) (err error) {
	ctx, config := context.Background(), wazero.NewRuntimeConfig().WithDebugInfoEnabled(m.HasLines())
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return err
		}
		m.cache, config = cache, config.WithCompilationCache(cache)
	}
	m.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("wazero failed to compile it: %v", p)
		}
		if err != nil {
			m.Close()
		}
	}()
	if m.compiled, err = m.runtime.CompileModule(ctx, wasm); err != nil {
		return err
	}
	return define(ctx, m.runtime, imports)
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

func (e *wazeroEngine) Close() {}

// Close drops every reference to the code, which wazero unmaps when it is garbage collected.
func (m *module) Close() {
	if m.runtime != nil {
		_ = m.runtime.Close(context.Background())
	}
	if m.cache != nil {
		_ = m.cache.Close(context.Background())
	}
	m.runtime, m.cache, m.compiled = nil, nil, nil
}
