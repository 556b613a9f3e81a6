package sandbox

import (
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

// Outline is what a module shows without being compiled.
type Outline struct {
	// Abilities says what its imports let it do, as far as it is granted.
	Abilities []string `json:"abilities"`
	// MissingImports are those that this host lacks, as MODULE.NAME.
	MissingImports  []string `json:"missing_imports"`
	InitialMemory   int64    `json:"initial_memory"`
	OptionalExports []string `json:"optional_exports"`
	// Problem is why this host would refuse it.
	Problem string `json:"problem,omitempty"`
}

// The abilities that need a grant.
const (
	Network = "network"
	Files   = "files"
)

// abilities lists the starts of the imports' names that give each.
var abilities = []struct{ name, imports string }{
	{Network, "net_connect"}, {Files, "path_"}, {"clock", "clock_time_get"}, {"random", "random_get"},
	{"encoders", "encoder_open"}, {"decoders", "decoder_open"}, {"hashing", "hash"}, {"compression", "compress"},
	{"dead-letters", "reject_row"},
}

var optionalExports = []string{abi.ExportDescribe, abi.ExportRead, abi.ExportBucket, abi.ExportSettle, abi.ExportIdle}

// uncompiled is an engine.Module with only the methods that describe one.
type uncompiled struct {
	*rewrite.Outline
	lacking
}

type lacking struct{ engine.Module }

// Inspect makes the checks of Compile that need no engine.
func Inspect(wasm []byte, guarantee abi.Guarantee) Outline {
	o := Outline{Abilities: []string{}, MissingImports: []string{}, OptionalExports: []string{}}
	read, err := rewrite.Inspect(wasm)
	if err != nil {
		o.Problem = err.Error()
		return o
	}
	var served []string
	for _, imp := range read.Imports() {
		if slices.Contains(offered, imp) {
			served = append(served, imp.Name)
		} else {
			o.MissingImports = append(o.MissingImports, imp.Module+"."+imp.Name)
		}
	}
	for _, ability := range abilities {
		if slices.ContainsFunc(served, func(name string) bool { return strings.HasPrefix(name, ability.imports) }) {
			o.Abilities = append(o.Abilities, ability.name)
		}
	}
	m := &Module{compiled: uncompiled{Outline: read}, exports: read.Exports()}
	for _, name := range optionalExports {
		if m.Exports(name) {
			o.OptionalExports = append(o.OptionalExports, name)
		}
	}
	o.InitialMemory, _ = read.MemorySize()
	if err = m.check(guarantee); err == nil {
		_, err = rewrite.Rewrite(wasm, rewrite.Epochs)
	}
	if err != nil {
		o.Problem = err.Error()
	}
	return o
}
