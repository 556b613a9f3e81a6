// Package outlet is the sink end of a pipeline. It makes a sink of each of the source's tables, and
// takes rows to that sink's writers and coordinator.
package outlet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/operator"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// database is the part of their identity that all sinks of pipelines have.
const database = "pipeline"

// Config is what a pipeline says of its sink.
type Config struct {
	Host       *sink.Host
	Tenant     *tenant.Tenant
	Pipeline   string
	Properties map[string]string
	// Base is the folder that relative paths count from.
	Base    string
	Writers int
	// Operator says that the properties are the operator's own, so that what they name is granted.
	Operator bool
	// Check says that nothing may be created.
	Check bool
}

// Target is a checked Config.
type Target struct {
	Config
	// CheckpointsPerCommit is the property commit_checkpoint_interval, and RowsPerSecond is
	// sink_rate_limit, or 0.
	CheckpointsPerCommit, RowsPerSecond int

	manifest *abi.Manifest
	granted  grant.Extra

	forceAppend, dropDeletes, compact, snapshot, followColumns bool
}

// NewTarget finds the connector, and runs none of its code.
func NewTarget(config Config) (*Target, error) {
	t := &Target{Config: config}
	plugin, err := t.Host.Find(t.Tenant, t.Properties)
	if err != nil {
		return nil, fmt.Errorf("sink: %w", err)
	}
	t.manifest, t.Properties = plugin.Manifest, maps.Clone(t.Properties)
	given := map[string]string{}
	for name, value := range t.Properties {
		p, _ := manifest.Find(t.manifest.Properties, name)
		if path, names := manifest.NamesPath(p, value); names && !filepath.IsAbs(path) && !strings.Contains(path, "${secret:") {
			t.Properties[name] = filepath.Join(t.Base, path)
		}
		if _, ok := manifest.Find(sink.PipelineProperties, name); ok {
			given[name] = value
		}
	}
	options, err := manifest.Resolve(sink.PipelineProperties, given, nil)
	if err == nil && t.Operator {
		err = t.grant()
	}
	if err != nil {
		return nil, fmt.Errorf("sink: %w", err)
	}
	t.CheckpointsPerCommit, _ = strconv.Atoi(options["commit_checkpoint_interval"])
	t.RowsPerSecond, _ = strconv.Atoi(options["sink_rate_limit"])
	t.forceAppend, t.compact = options["force_append_only"] == "true", options["force_compaction"] == "true"
	t.dropDeletes = t.forceAppend || options["ignore_delete"] == "true"
	t.snapshot, t.followColumns = options["snapshot"] == "true", options["auto.schema.change"] == "true"
	return t, nil
}

// ForSource returns what the source may know of the sink.
func (t *Target) ForSource() source.Sink {
	known := source.Sink{Snapshot: t.snapshot, Unchanged: t.takesUnchanged(), IgnoresDeletes: t.dropDeletes}
	for name := range strings.SplitSeq(t.Properties["primary_key"], ",") {
		if name = sink.Unquote(strings.TrimSpace(name)); name != "" {
			known.Key = append(known.Key, name)
		}
	}
	known.Keyed = t.sinkType(source.Table{Changes: abi.AppendOnly}) != abi.AppendOnly
	known.Describe = func(ctx context.Context) (*batch.Schema, error) {
		described, err := t.describe(ctx, source.Table{}, false)
		return described.Schema, err
	}
	return known
}

// takesUnchanged holds where every row that is updated has reached the target as a row.
func (t *Target) takesUnchanged() bool {
	return slices.Contains(t.manifest.Features, abi.Unchanged) && t.snapshot && !t.dropDeletes && !t.compact
}

func (t *Target) sinkType(table source.Table) abi.SinkType {
	switch given := strings.ToLower(t.Properties["type"]); {
	case given != "":
		return abi.SinkType(given)
	case t.forceAppend:
		return abi.AppendOnly
	case t.Properties["primary_key"] != "" || table.Changes != abi.AppendOnly && len(table.Schema.Key) > 0:
		return abi.Upsert
	}
	return table.Changes
}

func (t *Target) identity(table source.Table) journal.Identity {
	id := journal.Identity{Database: database, Name: t.Pipeline}
	if table.Name != "" {
		id.Name += "/" + table.String()
	}
	return id
}

// properties fills in {schema} and {table}. Without those, a table goes into one of its own name, and
// several into a folder each.
func (t *Target) properties(table source.Table, several bool) (map[string]string, error) {
	properties := maps.Clone(t.Properties)
	if table.Name == "" {
		return properties, nil
	}
	if p, ok := manifest.Find(t.manifest.Properties, "table"); ok && !slices.ContainsFunc(append([]string{p.Name}, p.Aliases...), func(name string) bool { return properties[name] != "" }) {
		properties[p.Name] = "{table}"
	}
	apart := slices.ContainsFunc(slices.Collect(maps.Values(properties)), func(value string) bool { return strings.Contains(value, "{table}") })
	for name, value := range properties {
		spell := func(text string) string { return strings.ReplaceAll(text, "${", "$_{") } // which could name a secret
		switch p, _ := manifest.Find(t.manifest.Properties, name); {
		case p.Secret:
			continue
		case p.Type == abi.FolderProperty || p.Type == abi.PrefixProperty:
			if spell = folderName; several && !apart {
				value, apart = strings.TrimSuffix(value, "/")+"/{table}", true
			}
		case p.Type == abi.LocationProperty:
			spell = folderName
		}
		properties[name] = strings.NewReplacer("{schema}", spell(table.Namespace), "{table}", spell(table.Name)).Replace(value)
	}
	if several && !apart {
		return nil, abi.Errorf(abi.InvalidConfig, "the source has several tables, and each needs a target of its own; write {table} where the sink's properties name one")
	}
	return properties, nil
}

// folderName keeps a name from leading anywhere else, or looking like staging.
func folderName(name string) string {
	escaped := url.PathEscape(name)
	if strings.HasPrefix(escaped, ".") || strings.HasPrefix(escaped, "_") {
		return fmt.Sprintf("%%%X%s", escaped[0], escaped[1:])
	}
	return escaped
}

func (t *Target) describe(ctx context.Context, table source.Table, several bool) (abi.Described, error) {
	properties, err := t.properties(table, several)
	if err != nil {
		return abi.Described{}, err
	}
	delete(properties, "primary_key")
	delete(properties, "type")
	s, err := t.Host.Resolve(ctx, t.Tenant, t.identity(table), sink.Definition{Type: t.manifest.SinkTypes[0], Properties: properties, Granted: t.granted})
	if err != nil {
		return abi.Described{}, fmt.Errorf("sink: %w", err)
	}
	return s.Describe(ctx)
}

// AddsColumns reports whether the sink follows a source that gains columns.
func (t *Target) AddsColumns() bool {
	return t.followColumns && slices.Contains(t.manifest.Features, abi.AddColumn)
}

// Validate asks the connector whether the target fits a table, and returns the table's sink.
func (t *Target) Validate(ctx context.Context, table source.Table, several bool) (*sink.Sink, error) {
	s, err := t.resolve(ctx, table, several)
	if err != nil {
		return nil, err
	}
	return s, s.Validate(ctx)
}

func (t *Target) resolve(ctx context.Context, table source.Table, several bool) (*sink.Sink, error) {
	properties, err := t.properties(table, several)
	if err != nil {
		return nil, err
	}
	if t.manifest.Guarantee == abi.ExactlyOnce {
		properties["commit.mode"] = cmp.Or(properties["commit.mode"], string(abi.Coordinated))
	}
	d := sink.Definition{Type: t.sinkType(table), Schema: table.Schema, Properties: properties, Granted: t.granted}
	d.InOrder = table.InOrder || table.Changes != abi.Retract // only a whole old row can tell that keys have shifted
	if err := d.Schema.Validate(); err != nil {
		return nil, abi.Errorf(abi.BadData, "the source's columns: %w", err)
	}
	if properties["primary_key"] != "" {
		d.Schema.Key = nil
	} else if d.Type != abi.AppendOnly && len(d.Schema.Key) == 0 {
		if properties["primary_key"], err = t.targetKey(ctx, table, several); err != nil {
			return nil, err
		}
	}
	if table.Changes == abi.Upsert && t.takesUnchanged() {
		d.Needs = []abi.Feature{abi.Unchanged}
	}
	s, err := t.Host.Resolve(ctx, t.Tenant, t.identity(table), d)
	if err != nil {
		return nil, fmt.Errorf("sink: %w", err)
	}
	if table.Changes != abi.Upsert || t.dropDeletes || s.Spec.Type == abi.AppendOnly {
		return s, nil
	}
	if s.Spec.Type == abi.Retract {
		return nil, abi.Errorf(abi.InvalidConfig, "a sink of type retract needs the old row of each change, which the source does not send; set type = upsert")
	} else if key := table.Schema.Key; len(key) > 0 && !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(s.Spec.Schema.Key))) {
		return nil, abi.Errorf(abi.InvalidConfig, `property "primary_key" is not the source's key, and the source names a deleted row by that alone; leave the property out`)
	}
	return s, nil
}

// targetKey spells the key that the target has, if it has one.
func (t *Target) targetKey(ctx context.Context, table source.Table, several bool) (string, error) {
	described, err := t.describe(ctx, table, several)
	if err != nil || described.Schema == nil {
		return "", err
	}
	var names []string
	for _, position := range described.Schema.Key {
		names = append(names, described.Schema.Columns[position].Name)
	}
	return strings.Join(names, ","), nil
}

// Forget removes the pipeline's sinks from the journal, and their staging from the target. It leaves
// those that it cannot clean up after, or that have dead letters, and says why.
func (t *Target) Forget(ctx context.Context) (leftover error) {
	all, leftover := t.Host.Journal.Sinks(ctx, t.Tenant.Name, "")
	secrets := maps.Clone(t.Properties)
	maps.DeleteFunc(secrets, func(name, _ string) bool { return !manifest.IsSecret(t.manifest.Properties, name) })
	for _, s := range all {
		if owner, ok := Owner(s.Identity); !ok || owner != t.Pipeline || s.Feed {
			continue
		}
		subject, err := operator.Find(ctx, t.Host, s.Timeline)
		if err == nil {
			subject.Granted = t.granted
			_, err = subject.Forget(ctx, secrets, false)
		}
		if err != nil {
			leftover = errors.Join(leftover, fmt.Errorf("the sink %s stays until `sinkhost sink forget`: %w", sink.Label(s.Identity), err))
		}
	}
	return leftover
}

// Owner returns the pipeline that a sink belongs to, if any.
func Owner(id journal.Identity) (pipeline string, owned bool) {
	pipeline, _, _ = strings.Cut(id.Name, "/")
	return pipeline, id.Database == database && id.ID == 0
}
