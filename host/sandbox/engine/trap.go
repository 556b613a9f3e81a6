package engine

// MaxFrames is the most frames that a Trap has. wasmtime reports 20, of which the rewriting may have added two.
const MaxFrames = 18

// Frame is a function on a guest's stack, in terms of the module as it was before it was rewritten.
type Frame struct {
	// Function is its index, which counts the imports.
	Function int
	// Offset is that of its current instruction in the payload of the code section, as DWARF counts. It is 0 if
	// unknown, and in a module without a line table.
	Offset int
}

// Trap is the error of a call that began and did not return.
type Trap struct {
	Cause error
	// Frames start with the innermost.
	Frames []Frame
}

func (t *Trap) Error() string { return t.Cause.Error() }

func (t *Trap) Unwrap() error { return t.Cause }
