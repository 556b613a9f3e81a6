package kit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost"
)

const (
	goVersion = "1.26"
	goRemedy  = "building a Go connector needs Go " + goVersion + " or later; install it from https://go.dev/dl, and put its bin folder on PATH"
	goModule  = "github.com/sinkhost/sinkhost"
)

// goDependencies are the modules that the SDK needs when it is built natively, as for tests. A module
// built for the sandbox needs none.
var goDependencies = []string{
	"github.com/andybalholm/brotli", "github.com/google/uuid", "github.com/klauspost/compress", "github.com/parquet-go/bitpack",
	"github.com/parquet-go/jsonlite", "github.com/parquet-go/parquet-go", "github.com/pierrec/lz4/v4", "github.com/twpayne/go-geom",
	"go.yaml.in/yaml/v3", "golang.org/x/sys", "google.golang.org/protobuf",
}

func compileGo(ctx context.Context, j job) error {
	program, err := findGo()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-w", "-o", j.output, ".")
	cmd.Dir, cmd.Stdout, cmd.Stderr = j.dir, j.messages, j.messages
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if outsideWorkspace(ctx, program, j.dir) {
		cmd.Env = append(cmd.Env, "GOWORK=off")
	}
	if err = cmd.Run(); err == nil {
		return nil
	}
	// Asked only now, since an older Go may fetch the toolchain that go.mod names.
	ask := exec.CommandContext(ctx, program, "env", "GOVERSION")
	ask.Env = append(ask.Environ(), "GOTOOLCHAIN=local")
	said, _ := ask.Output()
	if found := string(bytes.TrimSpace(said)); version.IsValid(found) && version.Compare(found, "go"+goVersion) < 0 {
		return fmt.Errorf("%s is %s, and %s", program, found, goRemedy)
	}
	return fmt.Errorf("go build: %w", err)
}

// outsideWorkspace reports whether dir is a module of its own below a go.work that does not use it, where Go
// would refuse to build. Adding it is no remedy, since two connectors replace the SDK in different ways.
func outsideWorkspace(ctx context.Context, program, dir string) bool {
	own, err := os.Stat(filepath.Join(dir, "go.mod"))
	if err != nil {
		return false
	}
	list := exec.CommandContext(ctx, program, "list", "-m", "-f", "{{.GoMod}}")
	list.Dir = dir
	used, err := list.Output()
	return err == nil && !slices.ContainsFunc(strings.Split(string(used), "\n"), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, own)
	})
}

func findGo() (string, error) {
	for _, name := range []string{"go", filepath.Join(cmp.Or(os.Getenv("GOROOT"), "/usr/local/go"), "bin", "go")} {
		if program, err := exec.LookPath(name); err == nil {
			return program, nil
		}
	}
	return "", errors.New("there is no `go` on PATH: " + goRemedy)
}

// goSDK is a module with the checkout's own path, which the connector's go.mod replaces by the folder.
func goSDK(name string) (files, error) {
	all := files{}
	for _, dir := range []string{"abi", "internal", "sdk"} {
		err := all.add(sinkhost.Sources, dir, sdkFolder+"/"+dir, func(path string) bool {
			return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		})
		if err != nil {
			return nil, err
		}
	}
	requirements, err := goRequirements()
	sums, sumsErr := sinkhost.Sources.ReadFile("go.sum")
	all[sdkFolder+"/go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s.0\n\nrequire (\n\t%s\n)\n", goModule, goVersion, strings.Join(requirements, "\n\t"))
	all["go.mod"] = fmt.Appendf(nil, "module example.com/%s\n\ngo %s.0\n\nrequire %s v0.0.0\n\nrequire (\n\t%s // indirect\n)\n\nreplace %[3]s => ./%[5]s\n",
		name, goVersion, goModule, strings.Join(requirements, " // indirect\n\t"), sdkFolder)
	all["go.sum"] = sums
	return all, errors.Join(err, sumsErr)
}

// goRequirements returns "PATH VERSION" for each of goDependencies, as sinkhost itself was built.
func goRequirements() (lines []string, err error) {
	text, err := sinkhost.Sources.ReadFile("go.mod")
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= 2 && slices.Contains(goDependencies, words[0]) {
			lines = append(lines, words[0]+" "+words[1])
		}
	}
	slices.Sort(lines)
	return lines, err
}
