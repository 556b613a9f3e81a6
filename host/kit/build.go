// Package kit holds the tools of a connector's author: scaffolds, the SDKs that go with them, and building.
package kit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

// job is one run of a compiler.
type job struct {
	// dir is the connector's folder. The module goes to output, in a folder that is removed afterwards.
	dir, output string
	messages    io.Writer
}

type compiler func(context.Context, job) error

// Build compiles the Go, Rust or C connector in dir and embeds its manifest. It writes the module to
// output, or as NAME.wasm into the folder output, by default dir, and returns that path. The compiler's
// messages go to messages.
func Build(ctx context.Context, dir, output string, messages io.Writer) (string, error) {
	return produce(dir, output, func(partial string) error {
		l, err := languageOf(dir)
		if err != nil {
			return err
		}
		return l.compile(ctx, job{dir: dir, output: partial, messages: messages})
	})
}

// Wrap is Build for a module that some other toolchain has compiled.
func Wrap(dir, module, output string) (string, error) {
	return produce(dir, output, func(partial string) error {
		wasm, err := os.ReadFile(module)
		if err != nil {
			return err
		}
		return os.WriteFile(partial, wasm, 0o644)
	})
}

func languageOf(dir string) (language, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return language{}, err
	}
	for _, l := range languages {
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() && l.marks(e.Name()) }) {
			return l, nil
		}
	}
	return language{}, fmt.Errorf("%s has no Cargo.toml, no C and no Go source; for another language, compile it yourself and name the module with --module", dir)
}

// language is one that has an SDK.
type language struct {
	name string
	// marks reports whether a file shows that its folder is in this language.
	marks   func(file string) bool
	compile compiler
	// sdk returns the files of the SDK's folder, and may add some to the connector's own.
	sdk func(name string) (files, error)
}

// languages has Go last, since a folder in another language may hold tests in Go.
var languages = []language{
	{"rust", func(file string) bool { return file == "Cargo.toml" }, compileRust, copied("sdk/rust")},
	{"c", func(file string) bool { return strings.HasSuffix(file, ".c") }, compileC, copied("sdk/c")},
	{"go", func(file string) bool { return strings.HasSuffix(file, ".go") }, compileGo, goSDK},
}

func produce(dir, output string, compile func(partial string) error) (string, error) {
	m, err := manifest.Load(filepath.Join(dir, manifest.FileName))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%s has no %s; run this in a connector's folder, which `sinkhost plugin new NAME` makes", dir, manifest.FileName)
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
	if err := compile(partial); err != nil {
		return "", err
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
