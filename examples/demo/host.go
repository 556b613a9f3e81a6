package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/test/hostproc"
)

const nextVersion = "2.0.0"

// host is `sinkhost serve`, which keeps its admin address through restarts.
type host struct {
	*hostproc.Process
	flags []string
}

func (h *host) start() error {
	process, err := hostproc.Start(binary, nil, h.flags...)
	if err == nil {
		h.Process, h.flags = process, append(h.flags, "--admin", process.Admin)
	}
	return err
}

func (h *host) prepare(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "SINKHOST_ADMIN="+h.Admin), os.Stderr
	return cmd
}

// command shows one, without the folders of its files, and what it prints.
func (h *host) command(ctx context.Context, args ...string) error {
	shown := "$ sinkhost"
	for _, arg := range args {
		shown += " " + filepath.Base(arg)
	}
	fmt.Println(shown)
	cmd := h.prepare(ctx, args...)
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

func (h *host) awaitVersion(ctx context.Context, version string) error {
	return poll(ctx, 100*time.Millisecond, "no stream has taken the new version", func() (bool, error) {
		streams, err := h.prepare(ctx, "sink", "streams").Output()
		return strings.Contains(string(streams), version), err
	})
}

func (d *demo) writePipelines() (path string, err error) {
	var text strings.Builder
	for _, t := range d.targets {
		definition, _ := json.Marshal(map[string]any{
			"name": t.name, "sink": t.properties, "checkpoint_interval": "500ms",
			"source": map[string]string{"connector": "file", "path": d.shop.dir, "watch": "100ms", "columns": "id bigint, customer, total numeric"},
		})
		fmt.Fprintf(&text, "---\n%s\n", definition)
	}
	path = filepath.Join(d.scratch, "orders.yaml")
	return path, os.WriteFile(path, []byte(text.String()), 0o600)
}

// relabel makes a new version of fs, in less time than a compiler would take.
func (d *demo) relabel(ctx context.Context) (module string, err error) {
	manifest, err := os.ReadFile("plugins/fs/connector.yaml")
	if err != nil {
		return "", err
	}
	manifest = regexp.MustCompile(`(?m)^version: .*`).ReplaceAll(manifest, []byte("version: "+nextVersion))
	if err := os.WriteFile(filepath.Join(d.scratch, "connector.yaml"), manifest, 0o600); err != nil {
		return "", err
	}
	module = filepath.Join(d.scratch, "fs.wasm")
	return module, d.host.prepare(ctx, "plugin", "build", d.scratch, "--module", "bin/plugins/fs.wasm", "-o", module).Run()
}
