package registry

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// module returns an empty module with a manifest.
func module(t *testing.T, name, version string, aliases ...abi.Alias) []byte {
	wasm, err := manifest.Embed([]byte("\x00asm\x01\x00\x00\x00"), &abi.Manifest{
		Name: name, Version: version, ABI: abi.Version, Aliases: aliases, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.Upsert},
	})
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

func load(t *testing.T, runtime *sandbox.Runtime, folders ...map[string][]byte) *Registry {
	var dirs []string
	for i, files := range folders {
		dirs = append(dirs, t.TempDir())
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dirs[i], name), content, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	r, err := Load(runtime, dirs, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(t.Context()) })
	return r
}

func TestFind(t *testing.T) {
	jdbc := func(prefix string) abi.Alias { return abi.Alias{Name: "jdbc", Property: "jdbc.url", Prefix: prefix} }
	r := load(t, nil, map[string][]byte{
		"fs.wasm": module(t, "fs", "1", abi.Alias{Name: "old"}), "pg.wasm": module(t, "postgres", "1", jdbc("jdbc:postgresql:"), abi.Alias{Name: "both"}),
	}, map[string][]byte{
		"a.wasm": module(t, "fs", "2", abi.Alias{Name: "file"}, abi.Alias{Name: "both"}, abi.Alias{Name: "postgres"}), "b.wasm": module(t, "fs", "3"),
		"my.wasm": module(t, "mysql", "1", jdbc("jdbc:mysql:")), "broken.wasm": []byte("text"), ".hidden.wasm": module(t, "hidden", "1"), "notes.txt": nil,
	})
	for _, c := range []struct{ name, url, want string }{
		{" FS ", "", "fs 2"},
		{"file", "", "fs 2"},
		{"both", "", "fs 2"},
		{"postgres", "", "postgres 1"},
		{"old", "", "this host has fs, mysql, postgres"},
		{"broken", "", "not a core WebAssembly module"},
		{"jdbc", "jdbc:postgresql://db/shop", "postgres 1"},
		{"jdbc", "jdbc:mysql://db/shop", "mysql 1"},
		{"jdbc", "", `needs the property "jdbc.url"`},
		{"jdbc", "jdbc:oracle:thin:scott/hunter2@db:1521", `not "jdbc:oracle:"`},
		{"jdbc", "jdbc:sqlserver://db:1433;password=hunter2", `not "jdbc:sqlserver:"`},
		{"jdbc", "redis://:hunter2@db:6379", `not "redis:"`},
		{"jdbc", "root:hunter2@tcp(db:3306)/shop", "starts with jdbc:mysql: or jdbc:postgresql:"},
		{"jdbc", "password=hunter2 host=::1", "starts with"},
	} {
		plugin, err := r.Find(c.name, map[string]string{"jdbc.url": c.url})
		var got string
		if err == nil {
			got = plugin.Manifest.Name + " " + plugin.Manifest.Version
		} else if got = err.Error(); !errors.Is(err, ErrUnknown) && abi.KindOf(err) != abi.InvalidConfig {
			t.Errorf("%v is neither an unknown connector nor a bad property", err)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q with %q: got %q, want %q", c.name, c.url, got, c.want)
		}
	}
	if _, err := load(t, nil).Find("fs", nil); err == nil || !strings.Contains(err.Error(), "--plugins") {
		t.Errorf("without connectors: %v", err)
	}
	if _, err := Load(nil, []string{filepath.Join(t.TempDir(), "missing")}, nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing folder gives %v", err)
	}
}

func TestModuleThatDoesNotFit(t *testing.T) {
	runtime, err := sandbox.NewRuntime("wazero", "")
	if err != nil {
		t.Fatal(err)
	}
	wasm := module(t, "empty", "1")
	r := load(t, runtime, map[string][]byte{"e.wasm": wasm})
	plugin := r.Plugins()[0]
	if plugin.Digest != sandbox.Digest(wasm) || plugin.Size != len(wasm) {
		t.Errorf("listed as %s of %d bytes", plugin.Digest, plugin.Size)
	}
	for range 2 {
		if _, err := r.Module(t.Context(), plugin); err == nil || !strings.Contains(err.Error(), "e.wasm): the module does not export") {
			t.Errorf("got %v", err)
		}
	}
}
