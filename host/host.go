// Package host puts a sinkhost process together from the packages below it.
//
// Nothing under host/ is public API: these packages serve cmd/sinkhost and change with it.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// Config is what the command line says.
type Config struct {
	// Version is the program's.
	Version string
	// Data is the process's own folder. State, if set, is the URL of a shared journal.
	Data, State string
	// Plugins are folders of connectors; later ones override earlier ones. The first Bundled came with the binary.
	Plugins []string
	Bundled int
	// Modules are the files that the pipelines of `sinkhost run` name as connectors, as Job.Modules returns them.
	Modules []string
	Engine  string
	// Cache is the folder for compiled code. If it is empty or cannot be used, none is kept.
	Cache string
	// Tenants lacks what open knows: the journal, the logs and the process's own folders.
	Tenants tenant.Config
	Log     *slog.Logger
	// AuthorLog takes what connectors say, and the reloads of Modules. The default is Log.
	AuthorLog *slog.Logger
}

// open returns a host that is ready to run sinks, and the function that closes it once they have
// ended. A passive one is not meant to stay, and leaves the choice of versions to those that do.
func open(ctx context.Context, config Config, passive bool) (h *sink.Host, closeHost func() error, err error) {
	h = &sink.Host{SpoolDir: filepath.Join(config.Data, "spool"), Log: config.Log}
	if config.Cache != "" {
		if err := sandbox.PrepareCache(config.Cache); err != nil {
			config.Log.Warn("compiled connectors will not be kept", "error", err)
			config.Cache = ""
		}
	}
	if h.Journal, err = journal.Open(ctx, journal.Config{Dir: journalDir(config.Data), Postgres: config.State, Log: config.Log}); err != nil {
		return nil, nil, err
	}
	// Spool files lose their names as soon as they are made; one that has a name outlived a crash.
	if err = errors.Join(os.RemoveAll(h.SpoolDir), os.Mkdir(h.SpoolDir, 0o700)); err == nil {
		err = openTenants(h, config)
	}
	if err == nil {
		err = openRegistry(ctx, h, config, passive)
	}
	if err != nil {
		return nil, nil, errors.Join(err, h.Journal.Close())
	}
	return h, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		h.Registry.Close(ctx)
		return h.Journal.Close()
	}, nil
}

func openTenants(h *sink.Host, config Config) (err error) {
	auditDir := filepath.Join(config.Data, "audit")
	if h.Audit, err = audit.Open(auditDir, config.Log); err != nil {
		return err
	}
	options := config.Tenants
	options.Stored, options.Audit, options.Log = h.Journal.Stored, h.Audit, config.Log
	options.Grants.OwnDirs, options.Grants.PluginDirs = []string{journalDir(config.Data), h.SpoolDir, auditDir}, config.Plugins
	options.Grants.OwnDirs, options.GuestLog = append(options.Grants.OwnDirs, config.Modules...), config.AuthorLog
	if config.Cache != "" {
		options.Grants.OwnDirs = append(options.Grants.OwnDirs, config.Cache)
	}
	h.Tenants, err = tenant.Open(options)
	return err
}

func openRegistry(ctx context.Context, h *sink.Host, config Config, passive bool) error {
	runtime, err := sandbox.NewRuntime(config.Engine, config.Cache)
	if err != nil {
		return err
	}
	h.Registry, err = registry.Open(ctx, registry.Config{
		Runtime: runtime, Journal: h.Journal, Dirs: slices.Clone(config.Plugins), Bundled: config.Bundled, Cache: config.Cache,
		Modules: config.Modules, Owner: tenant.Default, Reloads: cmp.Or(config.AuthorLog, config.Log),
		Policy: h.Tenants.Policy, Passive: passive, Audit: h.Audit, Log: config.Log,
		Account: func(name string) *quota.Account {
			if t := h.Tenants.Named(name); t != nil {
				return t.Account
			}
			return nil
		},
	})
	return err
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
