// Package kit holds the tools of a connector's author.
package kit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Build compiles the Go connector in dir and embeds its manifest. It writes the module to output, or as
// NAME.wasm into the folder output, by default dir, and returns that path. The compiler's messages go
// to messages.
func Build(ctx context.Context, dir, output string, messages io.Writer) (string, error) {
	m, err := manifest.Load(filepath.Join(dir, manifest.FileName))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%s has no %s; run this in a connector's folder", dir, manifest.FileName)
	} else if err != nil {
		return "", err
	}
	if output == "" {
		output = filepath.Join(dir, m.Name+".wasm")
	}
	if output, err = filepath.Abs(output); err != nil {
		return "", err
	}
	if info, err := os.Stat(output); err == nil && info.IsDir() {
		output = filepath.Join(output, m.Name+".wasm")
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return "", err
	}
	// The module appears by a rename, so that a host never reads half of it.
	scratch, err := os.MkdirTemp(filepath.Dir(output), ".build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	partial := filepath.Join(scratch, "module")
	compiler := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", partial, ".")
	compiler.Dir, compiler.Stdout, compiler.Stderr = dir, messages, messages
	compiler.Env = append(compiler.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if err := compiler.Run(); errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("building a connector needs Go 1.26 or later on the PATH")
	} else if err != nil {
		return "", fmt.Errorf("go build: %w", err)
	}
	wasm, err := os.ReadFile(partial)
	if err != nil {
		return "", err
	}
	if wasm, err = manifest.Embed(wasm, m); err != nil {
		return "", err
	}
	if err := errors.Join(os.WriteFile(partial, wasm, 0o644), os.Chmod(partial, 0o644)); err != nil {
		return "", err
	}
	return output, os.Rename(partial, output)
}
