package sandbox

import (
	"slices"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Offered lists the functions that a module may import.
func Offered() []engine.Import { return slices.Clone(offered) }
