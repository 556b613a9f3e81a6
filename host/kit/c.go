package kit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost"
)

const (
	cHeader = "sinkhost.h"
	// cFlagsFile has more flags, one a line. Editors and clang-tidy read the same file.
	cFlagsFile = "compile_flags.txt"
	getWasiSDK = "unpack wasi-sdk (https://github.com/WebAssembly/wasi-sdk) and set WASI_SDK_PATH to its folder"
)

// usualClangs are tried after the one on the PATH, which on macOS has no WebAssembly.
var usualClangs = []string{"/opt/wasi-sdk/bin/clang", "/opt/homebrew/opt/llvm/bin/clang", "/usr/local/opt/llvm/bin/clang"}

// compileC compiles the folder's C files, but for tests, and links them as a WASI reactor.
func compileC(ctx context.Context, j job) error {
	clang, err := findClang(ctx)
	if err != nil {
		return err
	}
	scratch := filepath.Dir(j.output)
	include, err := cInclude(j.dir, scratch)
	if err != nil {
		return err
	}
	compileFlags, linkFlags, err := cFlags(j.dir)
	if err != nil {
		return err
	}
	run := func(step string, args ...[]string) error {
		cmd := exec.CommandContext(ctx, clang[0], slices.Concat(clang[1:], slices.Concat(args...))...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = j.dir, j.messages, j.messages
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s with clang: %w", step, err)
		}
		return nil
	}
	entries, err := os.ReadDir(j.dir)
	if err != nil {
		return err
	}
	defaults := []string{
		"-O2", "-Wall", "-I", include,
		// An undeclared function would link with a guessed type, and trap when it is called.
		"-Werror=implicit-function-declaration",
		// Stack traces get files and lines, but no folder of this machine, so that equal sources make equal modules.
		"-gline-tables-only", "-fdebug-compilation-dir=.", "-ffile-prefix-map=" + scratch + "=" + sdkFolder,
	}
	var objects []string
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || !strings.HasSuffix(name, ".c") || strings.HasSuffix(name, "_test.c") || strings.HasPrefix(name, ".") {
			continue
		}
		object := filepath.Join(scratch, name+".o")
		objects = append(objects, object)
		if err := run("compiling "+name, defaults, compileFlags, []string{"-c", "./" + name, "-o", object}); err != nil {
			return err
		}
	}
	if len(objects) == 0 {
		return fmt.Errorf("%s has no C source other than tests", j.dir)
	}
	// With the stack first, an overflow leaves the memory and traps instead of spoiling data. Linking has no
	// -O, with which clang would run a wasm-opt that it finds, and that drops the names of functions.
	return run("linking", []string{"-mexec-model=reactor", "-Wl,--stack-first,-z,stack-size=1048576", "-o", j.output}, objects, linkFlags)
}

// cInclude returns the folder with the SDK's header: the connector's own, or else scratch with the binary's.
func cInclude(dir, scratch string) (string, error) {
	if hasFile(filepath.Join(dir, sdkFolder, cHeader)) {
		return sdkFolder, nil
	}
	header, err := fs.ReadFile(sinkhost.Sources, "sdk/c/"+cHeader)
	if err != nil {
		return "", err
	}
	return scratch, os.WriteFile(filepath.Join(scratch, cHeader), header, 0o644)
}

func cFlags(dir string) (compile, link []string, err error) {
	text, err := os.ReadFile(filepath.Join(dir, cFlagsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		switch flag := strings.TrimSpace(line); {
		case strings.HasPrefix(flag, "-l") || strings.HasPrefix(flag, "-L") || strings.HasPrefix(flag, "-Wl,"):
			link = append(link, flag)
		case flag != "":
			compile = append(compile, flag)
		}
	}
	return compile, link, err
}

// findClang returns a clang that has all it needs, with the flags that aim it at WASI. If there is none,
// the error is about the first.
func findClang(ctx context.Context) ([]string, error) {
	candidates := append([]string{"clang"}, usualClangs...)
	absent := errors.New("building a C connector needs clang, and there is none on the PATH. " +
		"On Debian or Ubuntu, run `apt-get install clang lld wasi-libc libclang-rt-dev-wasm32`; elsewhere, " + getWasiSDK)
	if sdk := os.Getenv("WASI_SDK_PATH"); sdk != "" {
		candidates = []string{filepath.Join(sdk, "bin", "clang")}
		absent = fmt.Errorf("WASI_SDK_PATH is %s, which has no bin/clang", sdk)
	}
	var first error
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			continue
		}
		clang, err := aimClang(ctx, path)
		if err == nil {
			return clang, nil
		} else if first == nil {
			first = err
		}
	}
	if first == nil {
		first = absent
	}
	return nil, first
}

var quotedArgument = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func aimClang(ctx context.Context, path string) ([]string, error) {
	var failure error
	ask := func(args ...string) string {
		answer, err := exec.CommandContext(ctx, path, args...).CombinedOutput()
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s %s: %w: %s", path, strings.Join(args, " "), err, answer)
		}
		return strings.TrimSpace(string(answer))
	}
	if targets := ask("-print-targets"); failure != nil {
		return nil, failure
	} else if !strings.Contains(targets, "wasm32") {
		return nil, fmt.Errorf("%s cannot compile to WebAssembly. Put LLVM's clang first on the PATH; or %s", path, getWasiSDK)
	}
	var missing, packages []string
	lacks := func(what, debian string) { missing, packages = append(missing, what), append(packages, debian) }

	sysroot, target, err := findSysroot(ask("-print-resource-dir"))
	if err != nil {
		return nil, err
	} else if sysroot == "" {
		lacks("the C library for WASI (wasi-libc; WASI_SYSROOT can name its folder)", "wasi-libc")
	}
	flags := []string{"--target=" + target, "--sysroot=" + sysroot}
	// The last line of a dry run is the linker's command, with the places where this clang looks.
	plan := ask(append(flags, "-###", "-Wl,--version")...)
	link := quotedArgument.FindAllString(plan[strings.LastIndexByte(plan, '\n')+1:], -1)
	for i, quoted := range link {
		argument, err := strconv.Unquote(strings.ReplaceAll(quoted, `\$`, "$"))
		switch {
		case err != nil || filepath.IsAbs(argument) && hasFile(argument):
		case i == 0:
			lacks("the linker "+filepath.Base(argument), "lld")
		case strings.Contains(argument, "clang_rt.builtins"):
			lacks("the compiler's builtins for wasm32 ("+argument+")", "libclang-rt-dev-wasm32")
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("to build a C connector, %s still needs %s. On Debian or Ubuntu, run `apt-get install %s`; elsewhere, %s",
			path, strings.Join(missing, ", and "), strings.Join(packages, " "), getWasiSDK)
	}
	return append([]string{path}, flags...), failure
}

// findSysroot looks for wasi-libc in the folders above clang's own files, which finds that of wasi-sdk and
// of the usual packages. It returns no folder if there is none.
func findSysroot(resources string) (sysroot, target string, err error) {
	var candidates []string
	chosen := os.Getenv("WASI_SYSROOT")
	if chosen != "" {
		if chosen, err = filepath.Abs(chosen); err != nil {
			return "", "", err
		}
		candidates = []string{chosen}
	}
	for dir := resources; chosen == "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		candidates = append(candidates, filepath.Join(dir, "share", "wasi-sysroot"), dir, filepath.Join(dir, "wasm32-wasi"))
	}
	for _, dir := range candidates {
		for _, target := range []string{"wasm32-wasip1", "wasm32-wasi"} {
			if hasFile(filepath.Join(dir, "lib", target, "libc.a")) {
				return dir, target, nil
			}
		}
	}
	if chosen != "" {
		return "", "", fmt.Errorf("WASI_SYSROOT is %s, which has neither lib/wasm32-wasip1/libc.a nor lib/wasm32-wasi/libc.a", chosen)
	}
	return "", "wasm32-wasi", nil
}

func hasFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
