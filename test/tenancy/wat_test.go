//go:build cgo

package tenancy

import (
	"fmt"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const handmadeText = `(module
	(import "sinkhost" "log" (func $log (param i32 i32 i32)))
	(import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
	(memory (export "memory") 1)
	(table 1 funcref)
	(func $fine (export "sink_validate") (export "sink_open") (export "sink_begin_epoch") (export "sink_write") (export "sink_drop")
		(param i32 i32) (result i32) (i32.const 0))
	(func (export "sink_buffer") (param i32) (result i32) (i32.const 1024))
	(func $tree (param i32)
		(if (local.get 0) (then
			(call $tree (i32.sub (local.get 0) (i32.const 1)))
			(call $tree (i32.sub (local.get 0) (i32.const 1))))))
	(func (export "sink_barrier") (param i32 i32) (result i32) %s (i32.const 0)))`

// handmade returns a connector whose barrier does what no compiler would have it do.
func handmade(t *testing.T, name, barrier string) []byte {
	wasm, err := wasmtime.Wat2Wasm(fmt.Sprintf(handmadeText, barrier))
	must(t, err)
	wasm, err = manifest.Embed(wasm, &abi.Manifest{Name: name, Version: "1", ABI: abi.Version, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.AppendOnly}})
	must(t, err)
	return wasm
}
