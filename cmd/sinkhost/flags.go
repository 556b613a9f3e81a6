package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/pipeline/progress"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// fromEnvironment marks a flag that SINKHOST_NAME can set, and holds that name once it has.
const fromEnvironment = "environment"

func allowEnvironment(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) { _ = flags.SetAnnotation(f.Name, fromEnvironment, nil) })
}

// typed reports whether a flag was given on the command line itself.
func typed(flags *pflag.FlagSet, name string) bool {
	return flags.Changed(name) && flags.Lookup(name).Annotations[fromEnvironment] == nil
}

// flagsFromEnvironment sets the flags that the command line did not. A repeatable one takes a list
// separated by commas.
func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SINKHOST_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		values := []string{os.Getenv(name)}
		if _, allowed := f.Annotations[fromEnvironment]; !allowed || f.Changed || values[0] == "" {
			return
		}
		if f.Value.Type() == "stringArray" {
			values = strings.Split(values[0], ",")
		}
		f.Annotations[fromEnvironment] = []string{name}
		for _, value := range values {
			if setErr := flags.Set(f.Name, strings.TrimSpace(value)); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		}
	})
	return err
}

const defaultMemoryMiB = 512

// hostFlags are the flags of every command that runs connectors.
type hostFlags struct {
	config    host.Config
	memory    string
	logLevel  slog.Level
	logFormat string
	// screen, if set, takes the log in place of standard error, and has a person at it.
	screen io.Writer
}

func (h *hostFlags) register(flags *pflag.FlagSet) {
	cache, err := os.UserCacheDir()
	if err == nil {
		cache = filepath.Join(cache, "sinkhost")
	}
	c := &h.config
	flags.StringVar(&c.Data, "data", "sinkhost-data", "`folder` for the journal and temporary files")
	flags.StringVar(&c.State, "state", "", "`URL` of a Postgres database to keep the journal in, shared between hosts")
	flags.StringArrayVar(&c.Plugins, "plugins", nil, "`folder` of more connectors, which override bundled ones by name; repeatable")
	flags.StringVar(&c.Tenants.File, "config", "", "YAML `file` of tenants, credentials and quotas, which is followed while the host runs")
	flags.StringVar(&c.Engine, "engine", sandbox.Engines()[0], "WebAssembly `engine`: "+strings.Join(sandbox.Engines(), " or "))
	flags.StringArrayVar(&c.Tenants.Grants.Net, "allow-net", nil, "let connectors reach `HOST:PORT`; repeatable")
	flags.StringArrayVar(&c.Tenants.Grants.Dirs, "allow-dir", nil, "let connectors read and write a `folder`; repeatable")
	flags.StringArrayVar(&c.Tenants.TrustKeys, "trust-key", nil, "run only bundled connectors and modules that this `key` has signed: a PEM file or ed25519:HEX; repeatable")
	flags.StringVar(&h.memory, "max-memory", fmt.Sprint(defaultMemoryMiB, "MiB"), "the most memory that one connector instance may have, as a `size`")
	flags.DurationVar(&c.Tenants.CallTime, "call-timeout", 30*time.Second, "how long a connector may compute without any I/O")
	flags.StringVar(&c.Cache, "cache", cache, "`folder` for compiled connectors")
	flags.TextVar(&h.logLevel, "log-level", slog.LevelInfo, "lowest `level` logged: debug, info, warn or error")
	flags.StringVar(&h.logFormat, "log-format", "text", "`format` of the log: text or json")
}

// check completes the configuration.
func (h *hostFlags) check() (err error) {
	c := &h.config
	if c.Tenants.InstanceMemory, err = manifest.ParseSize(h.memory); err != nil {
		return fmt.Errorf("--max-memory %q %w", h.memory, err)
	}
	switch {
	case c.Tenants.InstanceMemory < 1<<20 || c.Tenants.InstanceMemory > 2<<30:
		return errors.New("--max-memory must be from 1MiB to 2GiB")
	case c.Tenants.CallTime <= 0:
		return errors.New("--call-timeout must be above 0")
	case c.Data == "":
		return errors.New("--data must name a folder")
	case !slices.Contains([]string{"wasmtime", "wazero"}, c.Engine):
		return fmt.Errorf("--engine %q is not wasmtime or wazero", c.Engine)
	case h.logFormat != "text" && h.logFormat != "json":
		return fmt.Errorf("--log-format %q is not text or json", h.logFormat)
	}
	if _, err := grant.New(grant.Config{Net: c.Tenants.Grants.Net}); err != nil {
		return err
	}
	c.Version, c.Log = version, h.newLog(h.logLevel)
	bundled := host.BundledPlugins()
	c.Plugins, c.Bundled = append(bundled, c.Plugins...), len(bundled)
	return nil
}

func (h *hostFlags) newLog(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	switch {
	case h.logFormat == "json":
		return slog.New(slog.NewJSONHandler(cmp.Or[io.Writer](h.screen, os.Stderr), options))
	case h.screen != nil:
		return slog.New(progress.NewLog(h.screen, level))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
