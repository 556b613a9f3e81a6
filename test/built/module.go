package built

import (
	"os"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

var modules sync.Map

// Module returns a module file as an engine has compiled it, which it does once in a process.
func Module(t testing.TB, file, engine string, guarantee abi.Guarantee) *sandbox.Module {
	t.Helper()
	compile, _ := modules.LoadOrStore([3]string{file, engine, string(guarantee)}, sync.OnceValues(func() (*sandbox.Module, error) {
		wasm, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		runtime, err := sandbox.NewRuntime(engine, Cache())
		if err != nil {
			return nil, err
		}
		return runtime.Compile(wasm, guarantee)
	}))
	module, err := compile.(func() (*sandbox.Module, error))()
	if err != nil {
		t.Fatal(err)
	}
	return module
}
