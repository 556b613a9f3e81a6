package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/kit/conformance"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

type testFlags struct {
	config          conformance.Config
	target          conformance.Commands
	grants          grant.Config
	set             properties
	engine, memory  string
	only, skip      string
	junit           string
	strict, verbose bool
	wanted          func(conformance.Check) bool
}

func testCommand() *cobra.Command {
	t := &testFlags{set: properties{}}
	cmd := &cobra.Command{
		Use:   "test FILE",
		Short: "Check a module against the ABI and the guarantee that it claims",
		Long: `Check a module against the ABI and the guarantee that it claims, on each engine: with bad properties,
edge values and huge epochs, and by killing it at every step, repeating commits and cutting connections.

Point it at a target that you can throw away. Each check needs an empty place there: ` + "`{table}`" + ` in a
--set stands for a fresh name, and without it each folder gets a subfolder. A required folder that is
not set is a temporary one. The target is read back with the module's sink_read, or with --read.

Both commands run under sh. They get the sink as JSON on standard input, and the fresh name in
$SINKHOST_TABLE.`,
		Example: `  sinkhost plugin test acme.wasm
  sinkhost plugin test acme.wasm --set url=127.0.0.1:9000 --set 'table={table}' --allow-net 127.0.0.1:9000 \
      --read './dump "$SINKHOST_TABLE"' --junit report.xml`,
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error { return t.check() },
		RunE:    work(func(cmd *cobra.Command, args []string) error { return t.run(cmd.Context(), args[0]) }),
	}
	cache, err := os.UserCacheDir()
	if err == nil {
		cache = filepath.Join(cache, "sinkhost")
	}
	flags := cmd.Flags()
	flags.StringVar(&t.config.Cache, "cache", cache, "`folder` for compiled connectors")
	allowEnvironment(flags)
	flags.Var(&t.set, "set", "a property of the connector as `NAME=VALUE`; repeatable")
	flags.StringArrayVar(&t.grants.Net, "allow-net", nil, "let the connector reach `HOST:PORT`; repeatable")
	flags.StringArrayVar(&t.grants.Dirs, "allow-dir", nil, "let the connector read and write a `folder`; repeatable")
	flags.StringVar(&t.target.Prepare, "prepare", "", "`command` that makes an empty target for the sink, ahead of each check")
	flags.StringVar(&t.target.Read, "read", "", "`command` that prints the target's rows as JSON lines")
	flags.StringVar(&t.engine, "engine", "", "only this `engine`: "+strings.Join(sandbox.Engines(), " or "))
	flags.StringVar(&t.only, "only", "", "run only the checks whose names match this `regexp`")
	flags.StringVar(&t.skip, "skip", "", "leave out the checks whose names match this `regexp`")
	flags.BoolVar(&t.config.Quick, "quick", false, "take a sample of the steps and bad values, and a smaller huge epoch")
	flags.Uint64Var(&t.config.Seed, "seed", 1, "`number` that chooses the sample and the random changes")
	flags.BoolVar(&t.strict, "strict", false, "also fail if a check is unproven")
	flags.StringVar(&t.junit, "junit", "", "also write the results to this `file`, as JUnit XML")
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "print the connector's logs as they come")
	flags.StringVar(&t.memory, "max-memory", "512MiB", "the most memory that one instance may have, as a `size`")
	flags.DurationVar(&t.config.Limits.Compute, "call-timeout", 30*time.Second, "how long the connector may compute without any I/O, and a quarter of how long it may wait")
	return cmd
}

func (t *testFlags) check() (err error) {
	limits := &t.config.Limits
	if limits.Memory, err = manifest.ParseSize(t.memory); err != nil || limits.Memory < 1<<20 || limits.Memory > 2<<30 {
		return fmt.Errorf("--max-memory %q is not a size from 1MiB to 2GiB", t.memory)
	} else if limits.Stall = 4 * limits.Compute; limits.Stall <= 0 {
		return errors.New("--call-timeout must be above 0")
	}
	if t.config.Engines = sandbox.Engines(); t.engine != "" {
		if !slices.Contains(t.config.Engines, t.engine) {
			return fmt.Errorf("--engine %q is not %s", t.engine, strings.Join(t.config.Engines, " or "))
		}
		t.config.Engines = []string{t.engine}
	}
	only, err := regexp.Compile(t.only)
	if err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	skip, err := regexp.Compile(t.skip)
	if err != nil {
		return fmt.Errorf("--skip: %w", err)
	}
	t.wanted = func(c conformance.Check) bool {
		return only.MatchString(c.Name) && (t.skip == "" || !skip.MatchString(c.Name))
	}
	if t.verbose {
		t.config.Log = os.Stderr
	}
	return nil
}

func (t *testFlags) run(ctx context.Context, file string) (err error) {
	if t.target.Scratch, err = os.MkdirTemp("", "sinkhost-test-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.target.Scratch)
	kit, err := t.open(file)
	if err != nil {
		return err
	}
	defer kit.Close()
	fmt.Printf("%s %s claims %s delivery.\n", kit.Manifest.Name, kit.Manifest.Version, kit.Manifest.Guarantee)
	report := &conformance.Report{Out: os.Stdout, Manifest: kit.Manifest}
	if kit.Run(ctx, t.target, t.wanted, report.Add); ctx.Err() != nil {
		return errors.New("interrupted")
	}
	report.Conclude()
	if t.junit != "" {
		text, err := report.JUnit()
		if err == nil {
			err = os.WriteFile(t.junit, text, 0o666)
		}
		if err != nil {
			return fmt.Errorf("--junit: %w", err)
		}
	}
	switch {
	case report.Count(conformance.Failed) > 0:
		return fmt.Errorf("%s failed; --only NAME runs one check again", file)
	case t.strict && report.Count(conformance.Unproven) > 0:
		return fmt.Errorf("%s has unproven checks, and --strict is set", file)
	}
	return nil
}

// open also refuses what would fail every check alike.
func (t *testFlags) open(file string) (kit *conformance.Kit, err error) {
	plugin, wasm, err := registry.Read(file)
	if err != nil {
		return nil, err
	}
	t.config.Wasm, t.target.Manifest, t.target.Set = wasm, plugin.Manifest, t.set
	t.grants.Dirs = append(t.grants.Dirs, t.target.Scratch)
	if t.config.Cache != "" && sandbox.PrepareCache(t.config.Cache) == nil {
		t.grants.OwnDirs = []string{t.config.Cache}
	} else {
		t.config.Cache = ""
	}
	if t.config.Grants, err = grant.New(t.grants); err != nil {
		return nil, err
	}
	place, err := t.target.Create(abi.Sink{Name: "kit"}, false)
	if err == nil {
		folders := t.config.Grants.Folders()
		defer folders.Close()
		_, err = manifest.Resolve(plugin.Manifest.Properties, place.Properties, folders)
	}
	if err == nil {
		kit, err = conformance.New(t.config)
	}
	if err == nil && !slices.ContainsFunc(kit.Checks(), t.wanted) {
		kit.Close()
		return nil, errors.New("--only and --skip leave no check to run")
	}
	return kit, err
}
