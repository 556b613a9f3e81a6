package sink

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// maxName is the longest sink or database name, in bytes.
const maxName = 512

// Definition is a sink as a client describes it.
type Definition struct {
	// Type may be empty.
	Type       abi.SinkType      `json:"type"`
	Schema     batch.Schema      `json:"schema"`
	Properties map[string]string `json:"properties"`
	// Withheld names the secret properties that the journal's copy leaves out.
	Withheld []string `json:"withheld,omitempty"`
}

// Resolve chooses the connector and checks the definition, whose schema is valid, against its
// manifest. It runs no connector code.
func (h *Host) Resolve(identity journal.Identity, definition Definition) (*Sink, error) {
	for _, name := range []string{identity.Database, identity.Name} {
		if len(name) > maxName || strings.ContainsRune(name, 0) {
			return nil, abi.Errorf(abi.InvalidConfig, "the name %.60q is longer than %d bytes or holds a zero byte", name, maxName)
		}
	}
	if definition.Properties["connector"] == "" {
		return nil, abi.Errorf(abi.InvalidConfig, `property "connector" is required`)
	}
	plugin, err := h.Registry.Find(definition.Properties["connector"], definition.Properties)
	if err != nil {
		return nil, err
	}
	m, common := plugin.Manifest, HostProperties(plugin.Manifest.Buffer)
	folders := h.Grants.Folders()
	defer folders.Close()
	properties, err := manifest.Resolve(slices.Concat(common, m.Properties), definition.Properties, folders)
	if err != nil {
		return nil, err
	}
	s := &Sink{Host: h, Identity: identity, Plugin: plugin, Options: optionsFrom(properties), definition: definition}
	s.Log = h.Log.With("sink", s.String(), "connector", m.Name)
	s.Spec = abi.Sink{Name: identity.Name, Database: identity.Database, Schema: definition.Schema, Properties: properties}
	if s.Spec.Schema.Key, err = keyOf(&definition.Schema, properties["primary_key"]); err != nil {
		return nil, err
	}
	if s.Spec.Type, err = typeOf(m, properties["type"], definition.Type, len(s.Spec.Schema.Key) > 0); err != nil {
		return nil, err
	}
	if m.Guarantee != abi.ExactlyOnce {
		if s.Options.Mode == abi.Coordinated {
			return nil, abi.Errorf(abi.InvalidConfig, `property "commit.mode": connector %q is at-least-once and cannot be coordinated`, m.Name)
		}
		s.Options.Mode = abi.Local
	}
	s.Spec.Mode = s.Options.Mode
	maps.DeleteFunc(properties, func(name, _ string) bool { return declares(common, name) && !declares(m.Properties, name) })
	return s, nil
}

func declares(properties []abi.Property, name string) bool {
	return slices.ContainsFunc(properties, func(p abi.Property) bool { return p.Name == name })
}

// keyOf prefers the schema's key, which is what the engine made of the property.
func keyOf(schema *batch.Schema, property string) ([]int, error) {
	if len(schema.Key) > 0 || strings.TrimSpace(property) == "" {
		return schema.Key, nil
	}
	var key []int
	for name := range strings.SplitSeq(property, ",") {
		name = strings.TrimSpace(name)
		i := schema.Index(name)
		if i < 0 && len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
			i = schema.Index(strings.ReplaceAll(name[1:len(name)-1], `""`, `"`))
		}
		if i < 0 {
			var names []string
			for _, column := range schema.Columns {
				names = append(names, column.Name)
			}
			return nil, abi.Errorf(abi.InvalidConfig, `property "primary_key": there is no column %.100q; the nearest is %q`, name, manifest.Nearest(name, names))
		}
		if !slices.Contains(key, i) {
			key = append(key, i)
		}
	}
	return key, nil
}

func typeOf(m *abi.Manifest, property string, sent abi.SinkType, keyed bool) (abi.SinkType, error) {
	t := cmp.Or(abi.SinkType(property), sent)
	switch {
	case t == "debezium":
		t = abi.Retract
	case t == "" && keyed:
		t = abi.Upsert
	case t == "":
		t = abi.AppendOnly
	}
	if t == abi.Retract && !slices.Contains(m.SinkTypes, t) && slices.Contains(m.SinkTypes, abi.Upsert) {
		t = abi.Upsert // which takes all four ops too
	}
	if !slices.Contains(m.SinkTypes, t) {
		return "", abi.Errorf(abi.InvalidConfig, `property "type": connector %q cannot serve a sink of type %s, only %v`, m.Name, t, m.SinkTypes)
	}
	return t, nil
}
