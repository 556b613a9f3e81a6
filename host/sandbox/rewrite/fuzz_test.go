package rewrite_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

// validate is wasmtime's verdict, in a build that has wasmtime. wazero is no judge of arbitrary
// bytes: it accepts some invalid modules, and allocates whatever a count asks for.
var validate func(wasm []byte) error

func FuzzRewrite(f *testing.F) {
	for _, path := range specFiles(f, "*.wasm") {
		wasm, err := os.ReadFile(path)
		if check(f, err); len(wasm) < 4<<10 {
			f.Add(wasm)
		}
	}
	runtime := newRuntime(f)
	f.Fuzz(func(t *testing.T, wasm []byte) {
		_, unreadable := rewrite.Inspect(wasm)
		epochs, refusal := rewrite.Rewrite(wasm, rewrite.Epochs)
		countdown, err := rewrite.Rewrite(wasm, rewrite.Countdown)
		if (refusal == nil) != (err == nil) || refusal == nil && unreadable != nil {
			t.Fatalf("the verdicts differ: %v; %v; %v", unreadable, refusal, err)
		}
		if refusal != nil {
			if validate != nil && !byPolicy.MatchString(refusal.Error()) && !laterEncoding.MatchString(refusal.Error()) && validate(wasm) == nil {
				t.Fatalf("a valid module is refused: %v", refusal)
			}
			return
		}
		if validate != nil {
			for _, version := range [][]byte{wasm, epochs, countdown} {
				check(t, validate(version))
			}
		}
		compiled, err := runtime.CompileModule(t.Context(), countdown)
		check(t, err)
		check(t, compiled.Close(t.Context()))
	})
}

// laterEncoding matches refusals of what wasmtime allows beyond 2.0 and has no switch for: longer
// spellings of offsets, reference types and memory 0, and arithmetic in initializers.
var laterEncoding = regexp.MustCompile(`type 0x63 is not|no type -29|no such memory|number is too long|not a single constant`)
