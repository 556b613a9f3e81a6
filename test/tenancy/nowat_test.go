//go:build !cgo

package tenancy

import (
	"os"
	"testing"
)

func handmade(t *testing.T, _, _ string) []byte {
	const remedy = "this connector is assembled by wasmtime, which needs a C compiler; install gcc"
	if os.Getenv("CI") == "true" {
		t.Fatal(remedy)
	}
	t.Skip(remedy)
	return nil
}
