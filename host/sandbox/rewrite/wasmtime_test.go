//go:build cgo

package rewrite_test

import "github.com/bytecodealliance/wasmtime-go/v44"

func init() {
	config := wasmtime.NewConfig()
	for _, allow := range []func(bool){
		config.SetWasmMultiMemory, config.SetWasmMemory64, config.SetWasmThreads, config.SetWasmTailCall,
		config.SetWasmRelaxedSIMD, config.SetWasmGC, config.SetWasmFunctionReferences,
	} {
		allow(false)
	}
	engine := wasmtime.NewEngineWithConfig(config)
	validate = func(wasm []byte) error { return wasmtime.ModuleValidate(engine, wasm) }
}
