package kit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// rustTargets starts with those whose standard library reaches files and clocks. Before Rust 1.78, the
// first had the name of the second.
var rustTargets = []string{"wasm32-wasip1", "wasm32-wasi", "wasm32-unknown-unknown"}

// rust is a toolchain as it acts in a connector's folder, where a rust-toolchain.toml may choose another.
type rust struct {
	job
	cargo, rustc string
}

func compileRust(ctx context.Context, j job) error {
	r, err := findRust(j)
	if err != nil {
		return err
	}
	target, err := r.target(ctx)
	if err != nil {
		return err
	}
	var report bytes.Buffer
	cargo := exec.CommandContext(ctx, r.cargo, "build", "--release", "--lib", "--target", target, "--message-format=json-render-diagnostics")
	cargo.Dir, cargo.Stdout, cargo.Stderr = j.dir, &report, j.messages
	cargo.Env = append(cargo.Environ(), "RUSTC="+r.rustc)
	if err := cargo.Run(); err != nil {
		return fmt.Errorf("cargo build: %w", err)
	}
	module, err := rustModule(report.Bytes(), j.dir)
	if err != nil {
		return err
	}
	wasm, err := os.ReadFile(module)
	if err != nil {
		return err
	}
	return os.WriteFile(j.output, wasm, 0o644)
}

func findRust(j job) (rust, error) {
	home, _ := os.UserHomeDir() // without one, nothing is found there
	find := func(name string) string {
		for _, path := range []string{name, filepath.Join(cmp.Or(os.Getenv("CARGO_HOME"), home+"/.cargo"), "bin", name)} {
			if found, err := exec.LookPath(path); err == nil {
				return found
			}
		}
		return ""
	}
	r := rust{job: j, cargo: find("cargo"), rustc: cmp.Or(os.Getenv("RUSTC"), find("rustc"))}
	if r.cargo == "" || r.rustc == "" {
		return r, errors.New("building a Rust connector needs cargo and rustc, 1.63 or later, on the PATH. Install them with one of:\n" +
			"  rustup (https://rustup.rs), then: rustup target add wasm32-unknown-unknown\n" +
			"  apt-get install cargo libstd-rust-dev-wasm32 lld\n" +
			"  micromamba install -c conda-forge rust rust-std-wasm32-unknown-unknown")
	}
	return r, nil
}

// target returns the first of rustTargets that is installed, or the one that CARGO_BUILD_TARGET asks for.
func (r rust) target(ctx context.Context) (string, error) {
	wanted := rustTargets
	if asked := os.Getenv("CARGO_BUILD_TARGET"); slices.Contains(rustTargets, asked) {
		wanted = []string{asked}
	} else if asked != "" {
		return "", fmt.Errorf("CARGO_BUILD_TARGET is %s, which a host cannot load; unset it, or set it to wasm32-wasip1 or wasm32-unknown-unknown", asked)
	}
	var messages bytes.Buffer
	rustc := exec.CommandContext(ctx, r.rustc, "--print", "sysroot")
	rustc.Dir, rustc.Stderr = r.dir, &messages
	root, err := rustc.Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run: %w\n%s", r.rustc, err, bytes.TrimSpace(messages.Bytes()))
	}
	for _, target := range wanted {
		// Removing a target can leave its folder behind.
		libraries, _ := os.ReadDir(filepath.Join(strings.TrimSpace(string(root)), "lib", "rustlib", target, "lib"))
		if slices.ContainsFunc(libraries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), "libstd-") }) {
			return target, nil
		}
	}
	target := wanted[len(wanted)-1]
	message := fmt.Sprintf("%s lacks the target %s. Add it in the way that Rust was installed:\n"+
		"  rustup target add %[2]s\n  apt-get install libstd-rust-dev-wasm32 lld", r.rustc, target)
	if target == "wasm32-unknown-unknown" { // the only one that conda-forge has
		message += "\n  micromamba install -c conda-forge rust-std-wasm32-unknown-unknown"
	}
	return "", errors.New(message)
}

// rustModule finds in cargo's messages the module of the package in dir, or else the only one of a workspace.
func rustModule(report []byte, dir string) (string, error) {
	own, err := os.Stat(filepath.Join(dir, "Cargo.toml"))
	if err != nil {
		return "", err
	}
	others := map[string]string{}
	for line := range bytes.Lines(report) {
		var artifact struct {
			Reason    string
			Manifest  string `json:"manifest_path"`
			Target    struct{ Kind []string }
			Filenames []string
		}
		// A procedural macro may print anything.
		if json.Unmarshal(line, &artifact) != nil || artifact.Reason != "compiler-artifact" || slices.Contains(artifact.Target.Kind, "custom-build") {
			continue
		}
		at := slices.IndexFunc(artifact.Filenames, func(name string) bool { return strings.HasSuffix(name, ".wasm") })
		info, err := os.Stat(artifact.Manifest)
		switch isOwn := err == nil && os.SameFile(info, own); {
		case isOwn && at < 0:
			return "", errNoCdylib
		case isOwn:
			return artifact.Filenames[at], nil
		case at >= 0:
			others[filepath.Dir(artifact.Manifest)] = artifact.Filenames[at]
		}
	}
	switch folders := slices.Sorted(maps.Keys(others)); len(folders) {
	case 0:
		return "", errNoCdylib
	case 1:
		return others[folders[0]], nil
	default:
		return "", fmt.Errorf("the workspace makes several modules; put the manifest into one of %s, and build there", strings.Join(folders, ", "))
	}
}

var errNoCdylib = errors.New(`cargo made no module; put crate-type = ["cdylib"] under [lib] in Cargo.toml`)
