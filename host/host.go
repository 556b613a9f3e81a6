// Package host puts a sinkhost process together from the packages below it.
//
// Nothing under host/ is public API: these packages serve cmd/sinkhost and change with it.
package host

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
)

// Config is what the command line says.
type Config struct {
	// Data is the process's own folder. State, if set, is the URL of a shared journal.
	Data, State string
	// Plugins are folders of connectors; later ones override earlier ones.
	Plugins []string
	Engine  string
	// Cache is the folder for compiled code. If it is empty or cannot be used, none is kept.
	Cache  string
	Grants grant.Config
	Limits sandbox.Limits
	Log    *slog.Logger
}

// Open returns a host that is ready to run sinks, and the function that closes it once they have
// ended.
func Open(ctx context.Context, config Config) (*sink.Host, func() error, error) {
	spoolDir := filepath.Join(config.Data, "spool")
	h := &sink.Host{Limits: config.Limits, SpoolDir: spoolDir, Log: config.Log}
	if config.Cache != "" {
		if err := sandbox.PrepareCache(config.Cache); err != nil {
			config.Log.Warn("compiled connectors will not be kept", "error", err)
			config.Cache = ""
		}
	}
	runtime, err := sandbox.NewRuntime(config.Engine, config.Cache)
	if err != nil {
		return nil, nil, err
	}
	if h.Registry, err = registry.Load(runtime, config.Plugins, config.Log); err != nil {
		runtime.Close()
		return nil, nil, err
	}
	closeRegistry := func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		h.Registry.Close(ctx)
	}
	if h.Journal, err = journal.Open(ctx, journal.Config{Dir: journalDir(config.Data), Postgres: config.State, Log: config.Log}); err != nil {
		closeRegistry()
		return nil, nil, err
	}
	closeHost := func() error {
		defer closeRegistry()
		return h.Journal.Close()
	}
	config.Grants.OwnDirs = []string{journalDir(config.Data), spoolDir}
	if config.Cache != "" {
		config.Grants.OwnDirs = append(config.Grants.OwnDirs, config.Cache)
	}
	// Spool files lose their names as soon as they are made; one that has a name outlived a crash.
	if err = errors.Join(os.RemoveAll(spoolDir), os.Mkdir(spoolDir, 0o700)); err == nil {
		h.Grants, err = grant.New(config.Grants)
	}
	if err != nil {
		return nil, nil, errors.Join(err, closeHost())
	}
	return h, closeHost, nil
}

// BundledPlugins returns the folders of connectors that lie beside the running binary: bin/plugins in
// a checkout, lib/sinkhost/plugins in an install.
func BundledPlugins() (dirs []string) {
	binary, err := os.Executable()
	if err == nil {
		binary, err = filepath.EvalSymlinks(binary)
	}
	if err != nil {
		return nil
	}
	for _, relative := range []string{"../lib/sinkhost/plugins", "plugins"} {
		dir := filepath.Join(filepath.Dir(binary), relative)
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
