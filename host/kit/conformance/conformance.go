// Package conformance is the kit behind `sinkhost plugin test`. It drives a module in the real sandbox the
// way a host would, and worse: it kills instances, cuts their connections and repeats their commits, and
// then reads the target back.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Config says what to check, and how hard.
type Config struct {
	Wasm    []byte
	Engines []string
	// Cache is a folder for compiled code that sandbox.PrepareCache has accepted, or empty.
	Cache  string
	Grants *grant.Grants
	Limits sandbox.Limits
	// Quick takes a sample of the steps and property values, and a smaller huge epoch.
	Quick bool
	// Seed chooses that sample, and the random changes.
	Seed uint64
	// Log, if set, gets the connector's logs as they come.
	Log io.Writer
	// Types, if set, has by its name what must become of each sample: fmt.Sprint of the value that is read
	// back, or Refused. Nothing but those samples may then be refused.
	Types map[string]string
	// NotInKeys names the types that are not to be tried in a key.
	NotInKeys []string
}

// Refused is the fate of a sample that the target cannot hold.
const Refused = "\x00refused"

// Target makes room for each check's rows.
type Target interface {
	// Create returns an empty place for a sink that has no properties yet. Awkward invites a name with odd characters.
	Create(sink abi.Sink, awkward bool) (Place, error)
}

// Place is where one sink's rows go.
type Place struct {
	// Properties are as a user would write them.
	Properties map[string]string
	// Prepare, if set, is called first. It and Rows get the sink with the properties as the connector does.
	Prepare func(ctx context.Context, sink abi.Sink) error
	// Rows, if set, replaces sink_read, and returns what that would print. It may fail with ErrCannotRead.
	Rows func(ctx context.Context, sink abi.Sink) ([]Row, error)
	// Shared says that every check gets this place, which is therefore neither empty nor the kit's to alter.
	Shared bool
}

// Row has values by the names of their columns. One that is absent is NULL.
type Row map[string]any

// ErrCannotRead leaves a check unproven.
var ErrCannotRead = errors.New("the target cannot be read back")

// Status is the verdict of a check.
type Status string

// The verdicts.
const (
	Passed Status = "ok"
	Failed Status = "FAILED"
	// Unproven is a check that met no fault, and could not see all that it needs to.
	Unproven Status = "unproven"
	// Skipped is one that does not apply, or was not run.
	Skipped Status = "skipped"
)

// Result is what became of a check.
type Result struct {
	Check
	Status Status
	// Detail is the cause, or for a check that passed what it did. It may have several lines.
	Detail string
	// Logs are the connector's last lines, if the check failed.
	Logs string
	Took time.Duration
}

// Kit checks one module.
type Kit struct {
	Manifest *abi.Manifest

	config  Config
	modules map[string]func() (*sandbox.Module, error)
	closers []func()
}

// New reads the module's manifest. Close the kit afterwards.
func New(config Config) (*Kit, error) {
	m, err := manifest.Extract(config.Wasm)
	if err != nil {
		return nil, err
	}
	k := &Kit{Manifest: m, config: config, modules: map[string]func() (*sandbox.Module, error){}}
	for _, engine := range config.Engines {
		runtime, err := sandbox.NewRuntime(engine, config.Cache)
		if err != nil {
			k.Close()
			return nil, err
		}
		k.closers = append(k.closers, runtime.Close)
		k.modules[engine] = sync.OnceValues(func() (*sandbox.Module, error) {
			module, err := runtime.Compile(config.Wasm, m.Guarantee)
			if err == nil {
				k.closers = append(k.closers, module.Close)
			}
			return module, err
		})
	}
	return k, nil
}

// Close frees the compiled code.
func (k *Kit) Close() {
	for i := len(k.closers) - 1; i >= 0; i-- {
		k.closers[i]()
	}
}

// Run runs the wanted checks one after the other, and reports each as it ends. Once an essential check has
// failed, the rest of its engine's are skipped.
func (k *Kit) Run(ctx context.Context, target Target, wanted func(Check) bool, report func(Result)) {
	blocked := map[string]string{}
	for _, check := range k.Checks() {
		result := Result{Check: check, Status: Skipped}
		switch {
		case !wanted(check):
			result.Detail = "left out by --only or --skip"
		case blocked[check.Engine] != "":
			result.Detail = fmt.Sprintf("not run, since %q failed", blocked[check.Engine])
		default:
			result = k.RunCheck(ctx, check, target)
		}
		if ctx.Err() != nil {
			return
		}
		if report(result); result.Status == Failed && check.essential {
			blocked[check.Engine] = check.Name
		}
	}
}
