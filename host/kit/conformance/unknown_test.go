//go:build cgo

package conformance_test

import (
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/kit/conformance"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/rig"
)

// No SDK lets its author make this mistake: the module takes an Epoch's number from the start of the message.
const positional = `(module
	(import "sinkhost" "reply" (func $reply (param i32 i32)))
	(memory (export "memory") 1)
	(data (i32.const 0) "{\"epoch\"")
	(data (i32.const 16) "{\"kind\":\"fatal\",\"message\":\"no epoch\"}")
	(func (export "sink_buffer") (param i32) (result i32) (i32.const 1024))
	(func (export "sink_validate") (export "sink_open") (export "sink_write") (export "sink_barrier") (export "sink_drop")
		(param i32 i32) (result i32) (i32.const 0))
	(func (export "sink_begin_epoch") (param i32 i32) (result i32)
		(if (i64.eq (i64.load (local.get 0)) (i64.load (i32.const 0))) (then (return (i32.const 0))))
		(call $reply (i32.const 16) (i32.const 37))
		(i32.const 1)))`

func TestUnknownFieldsMustBeIgnored(t *testing.T) {
	wasm, err := wasmtime.Wat2Wasm(positional)
	rig.Must(t, err)
	wasm, err = manifest.Embed(wasm, &abi.Manifest{Name: "positional", Version: "1", ABI: abi.Version, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.AppendOnly}})
	rig.Must(t, err)
	b := benchOf(t, sandbox.Engines(), wasm)
	want(t, b.run(t, b.target(), "lifecycle/rows arrive"), conformance.Unproven, "--read")
	want(t, b.run(t, b.target(), "lifecycle/unknown fields are ignored"), conformance.Failed, "a field added to each message", "no epoch")
}
