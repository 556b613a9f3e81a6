package built

import (
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Version returns the module of the connector in a folder of the checkout, under another version and
// with whatever else the changes do to its manifest.
func Version(dir, version string, changes ...func(*abi.Manifest)) ([]byte, error) {
	path, err := Connector(dir)
	if err != nil {
		return nil, err
	}
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := manifest.Extract(wasm)
	if err != nil {
		return nil, err
	}
	m.Version = version
	for _, change := range changes {
		change(m)
	}
	return manifest.Embed(wasm, m)
}
