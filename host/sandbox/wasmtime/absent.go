//go:build !cgo

package wasmtime

import (
	"errors"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Available reports whether this build has the engine.
const Available = false

// New fails, since this build has no cgo.
func New([]engine.Import, string) (engine.Engine, error) {
	return nil, errors.New("this sinkhost was built without a C compiler and has no wasmtime; use --engine wazero")
}
