// Package engine is the small interface behind which a WebAssembly engine sits. Everything that a
// guest can ask for is implemented once, above it.
package engine

import "context"

// Signature spells a function's parameters and results, one letter each: i for i32, I for i64 and
// ? for anything else.
type Signature struct {
	Params, Results string
}

// Import is a function that the host offers.
type Import struct {
	Module, Name string
	Signature
}

// Host serves one instance's imports, and meters its time and memory.
type Host interface {
	// Import runs the import with that index. The memory is valid only during the call. An error ends
	// the guest's call; the host is expected to remember it.
	Import(index int, memory Memory, args []uint64) (uint64, error)
	// Tick is called every few milliseconds of computing, on the goroutine and the thread of the
	// running call. It may sleep to slow the guest down. An error ends the call.
	Tick() error
	// Grow is asked before the memory or a table grows by that many bytes, and only if the growth
	// will then succeed. A table's element counts as 8 bytes. On false, the guest sees -1.
	Grow(bytes int64) bool
}

// Engine compiles modules against a fixed list of imports.
type Engine interface {
	// Compile may keep its result under digest, which only modules with the same code share. Each result is closed
	// on its own, even if another was made from the same bytes.
	Compile(wasm []byte, digest string) (Module, error)
	Close()
}

// Module is compiled code. It must outlive its instances.
type Module interface {
	// Imports lists the imported functions. A module that imports anything else does not compile.
	Imports() []Import
	// Exports lists the exported functions.
	Exports() map[string]Signature
	// MemorySize returns the initial size of the memory and the tables together, and whether the
	// memory is exported as "memory". Host.Grow is not asked for these bytes.
	MemorySize() (bytes int64, ok bool)
	// Instantiate runs the module's start function, if any, and stops it when ctx ends. The memory
	// and the tables together stay within maxMemory.
	Instantiate(ctx context.Context, host Host, maxMemory int64) (Instance, error)
	Close()
}

// Instance is a running module. It is not safe for concurrent use.
type Instance interface {
	// Call runs an export that takes i32s and returns at most one, and stops it when ctx ends. After
	// an error the instance can only be closed.
	Call(ctx context.Context, export string, args ...uint32) (uint32, error)
	// Memory is valid until the next Call.
	Memory() Memory
	Close()
}
