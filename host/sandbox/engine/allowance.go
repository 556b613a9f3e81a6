package engine

import (
	"errors"
	"fmt"
)

// Allowance decides whether an instance's memory and tables may grow.
type Allowance struct {
	host Host
	left int64
}

// NewAllowance returns what is left of maxMemory once the module is instantiated.
func NewAllowance(m Module, host Host, maxMemory int64) (Allowance, error) {
	size, ok := m.MemorySize()
	if !ok {
		return Allowance{}, errors.New(`the module does not export its memory as "memory"`)
	}
	if size > maxMemory {
		return Allowance{}, fmt.Errorf("the module starts with %d bytes of memory and tables, above the limit of %d", size, maxMemory)
	}
	return Allowance{host, maxMemory - size}, nil
}

// Grow takes bytes from the allowance, if it has them and the host agrees.
func (a *Allowance) Grow(bytes int64) bool {
	if bytes > a.left || !a.host.Grow(bytes) {
		return false
	}
	a.left -= bytes
	return true
}
