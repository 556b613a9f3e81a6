// Package pipeline pulls rows from sources and drives the sinks that they go to, exactly once.
//
// A Supervisor has the pipelines of a host, and a runner for each whose lease the host holds. A runner
// carries out orders and makes one run after another. A run starts from the committed positions and
// lasts until something fails, so recovering from a failure and from a crash is the same code.
package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// Config is what pipelines run on.
type Config struct {
	Host    *sink.Host
	Sources []source.Kind
}

// owner is who a pipeline runs for.
type owner struct {
	tenant *tenant.Tenant
	// operator says that the pipeline is the operator's own, and runs in the foreground.
	operator bool
	stdin    io.Reader
}

// binding is a definition under its tenant's grants and secrets of one moment.
type binding struct {
	settings spec.Settings
	kind     source.Kind
	env      source.Env
	target   *outlet.Target
	// revoked ends when any of those is taken away.
	revoked context.Context
	tenant  *tenant.Tenant
	secrets redact.Secrets
}

// bind reaches neither end.
func (c Config) bind(o owner, id string, s spec.Spec, check bool) (*binding, error) {
	settings, err := s.Check()
	if err != nil {
		return nil, err
	}
	base, err := filepath.Abs(s.Own[spec.BaseDir])
	if err != nil {
		return nil, err
	}
	b := &binding{settings: settings, tenant: o.tenant}
	if b.kind, err = source.Named(c.Sources, s.Source["connector"]); err != nil {
		return nil, err
	}
	b.target, err = outlet.NewTarget(outlet.Config{
		Host: c.Host, Tenant: o.tenant, Pipeline: s.Name, Properties: s.Sink, Base: base,
		Writers: settings.Parallelism, Operator: o.operator, Check: check,
	})
	if err != nil {
		return nil, err
	}
	b.env = source.Env{
		Pipeline: s.Name, ID: id, Check: check, Sink: b.target.ForSource(), Stdin: o.stdin,
		TempDir: c.Host.SpoolDir, Account: o.tenant.Account, Log: o.log(s.Name),
	}
	if err := b.resolveSource(o, s.Source, base); err != nil {
		return nil, fmt.Errorf("source: %w", b.ofSource(err))
	}
	for _, name := range b.kind.Paths {
		if err := b.target.CheckUnread(b.env.Properties[name]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (o owner) log(pipeline string) *slog.Logger { return o.tenant.Log.With("pipeline", pipeline) }

func (b *binding) resolveSource(o owner, given map[string]string, base string) error {
	declared, access := b.kind.Properties, o.tenant.Access()
	given = maps.Clone(given)
	delete(given, "connector")
	for name, value := range given {
		p, _ := manifest.Find(declared, name)
		path, isPath := manifest.NamesPath(p, value)
		switch names, _ := tenant.NamesSecret(value); {
		case names && !p.Secret && p.Type != abi.PEMProperty && !strings.Contains(p.Name, "username"):
			// A source's positions and status, which hold paths and names, are no place for a secret.
			return abi.Errorf(abi.InvalidConfig, "property %.100q cannot name a secret: only a source's user names, passwords and PEM properties can", name)
		case names || filepath.IsAbs(path):
		case isPath || slices.Contains(b.kind.Paths, p.Name) && value != "-" && value != "":
			given[name] = filepath.Join(base, path)
		}
	}
	revealed, err := access.Reveal(given)
	if err != nil {
		return err
	}
	var files manifest.Files = manifest.AnyFile{}
	if b.revoked = access.Revoked; !o.operator {
		folders := revealed.Grants.Folders()
		defer folders.Close()
		files, b.env.Grants = folders, revealed.Grants
	}
	secrets := revealed.Secrets
	for name, value := range revealed.Properties {
		if manifest.IsSecret(declared, name) {
			secrets = append(secrets, value)
		}
	}
	b.secrets = redact.New(secrets...)
	b.env.Properties, err = manifest.Resolve(declared, revealed.Properties, files)
	return err
}

// ofSource makes a source's error fit to be shown, and records a denial.
func (b *binding) ofSource(err error) error {
	if err = b.secrets.Error(err); abi.KindOf(err) == abi.Denied {
		b.tenant.Audit(audit.Event{Kind: audit.GrantDenied, Connector: b.kind.Name, Sink: "pipeline." + b.env.Pipeline, Detail: err.Error()})
	}
	return err
}

// envAt returns what the source is given at some positions.
func (b *binding) envAt(at state, store source.Store) *source.Env {
	env := b.env
	if env.Store = store; len(at.tables) == 1 && at.tables[0].Name == "" {
		env.Earlier = &at.tables[0].Schema
	}
	return &env
}

// open opens the source, unless the positions are another's.
func (b *binding) open(ctx context.Context, at state, store source.Store) (opened source.Source, err error) {
	if err := at.fits(b.kind); err != nil {
		return nil, err
	}
	err = b.contained(func() (err error) {
		opened, err = b.kind.Open(ctx, b.envAt(at, store), maps.Clone(at.source))
		return err
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

// Route is a table that has passed a check, and the sink that it would go to.
type Route struct {
	Table source.Table
	Sink  *sink.Sink
}

// nowhere is the store of a check.
type nowhere struct{}

func (nowhere) Initialize(context.Context, source.Positions) error { return nil }

// check validates both ends, as they would be found from the pipeline's positions, and changes nothing.
func (c Config) check(ctx context.Context, o owner, s spec.Spec) (checked []Route, err error) {
	if _, err := s.Check(); err != nil {
		return nil, err
	}
	known, err := c.Host.Journal.Pipelines(ctx, o.tenant.Name, s.Name)
	id, at := "", state{}
	if len(known) > 0 {
		id = known[0].ID
		at, _, err = loadState(ctx, c.Host.Journal, id)
	}
	if err != nil {
		return nil, err
	}
	b, err := c.bind(o, cmp.Or(id, strings.Repeat("0", 32)), s, true)
	if err != nil {
		return nil, err
	}
	opened, err := b.open(ctx, at, nowhere{})
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	tables := opened.Tables()
	if len(tables) == 0 {
		_, err := b.env.Sink.Describe(ctx)
		return nil, err
	}
	if err := b.target.CheckApart(ctx, tables); err != nil {
		return nil, err
	}
	for _, table := range tables {
		first, _ := b.startOf(at, table)
		s, err := b.target.Validate(ctx, first, len(tables) > 1)
		if err != nil {
			return nil, err
		}
		checked = append(checked, Route{table, s})
	}
	return checked, nil
}

// startOf returns the table as its sink is first opened, and the columns that it is then given: those
// that the source has gained since the last commit, if the sink can add them.
func (b *binding) startOf(at state, table source.Table) (first source.Table, change abi.Alteration) {
	i := slices.IndexFunc(at.tables, func(earlier source.Table) bool { return earlier.String() == table.String() })
	if i < 0 || !b.target.AddsColumns() {
		return table, change
	}
	first = table
	first.Schema.Columns, first.Schema.Key = nil, slices.Clone(table.Schema.Key)
	for position, column := range table.Schema.Columns {
		inKey := slices.Index(table.Schema.Key, position)
		if inKey >= 0 {
			first.Schema.Key[inKey] = len(first.Schema.Columns)
		}
		if inKey >= 0 || at.tables[i].Schema.Index(column.Name) >= 0 || slices.Contains(b.env.Sink.Key, column.Name) {
			first.Schema.Columns = append(first.Schema.Columns, column)
		} else {
			change.Add = append(change.Add, column)
		}
	}
	if len(first.Schema.Columns) == 0 {
		return table, abi.Alteration{}
	}
	return first, change
}

// contained keeps a source that trips over what its server sends from ending every tenant's streams.
func (b *binding) contained(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			b.env.Log.Error("the source crashed", "cause", b.secrets.From(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			err = fmt.Errorf("the source crashed: %v", cause)
		}
		err = b.ofSource(err)
	}()
	return call()
}
