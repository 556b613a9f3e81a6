// Package manifest reads and checks connector manifests, carries them in modules, and resolves a
// sink's properties against them.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhost/sinkhost/abi"
)

// FileName is the manifest's name beside a connector's source.
const FileName = "connector.yaml"

var (
	namePattern    = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`)
	versionPattern = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]{0,62}$`)
)

// Load reads a connector.yaml. Unlike a module's manifest, it may hold no unknown field.
func Load(path string) (*abi.Manifest, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := parseYAML(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func parseYAML(text []byte) (*abi.Manifest, error) {
	var root, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	if err := documents.Decode(&root); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	if err := documents.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if err == nil && second.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("line %d starts a second document", second.Line)
	}
	keepAsText(&root)
	var tree map[string]any
	if err := root.Decode(&tree); err != nil {
		return nil, err
	}
	asJSON, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.DisallowUnknownFields()
	m := &abi.Manifest{}
	if err := decoder.Decode(m); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s cannot be a %s", wrong.Field, wrong.Value)
		}
		return nil, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return m, check(m)
}

// keepAsText stops YAML from reading `version: 1.10` as 1.1, `default: 10` as a number, or `name: null` as none.
func keepAsText(node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 &&
			slices.Contains([]string{"name", "version", "default", "values"}, node.Content[i-1].Value) {
			for _, n := range append([]*yaml.Node{child}, child.Content...) {
				if n.Kind == yaml.ScalarNode {
					n.Tag = "!!str"
				}
			}
		}
		keepAsText(child)
	}
}

// CheckName says why a connector cannot have a name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("name %q must be up to 63 lower-case letters, digits, - and _, starting with a letter", name)
	}
	return nil
}

func check(m *abi.Manifest) error {
	switch {
	case m.ABI != abi.Version:
		return fmt.Errorf("abi is %d, and this sinkhost runs ABI version %d", m.ABI, abi.Version)
	case CheckName(m.Name) != nil:
		return CheckName(m.Name)
	case !versionPattern.MatchString(m.Version):
		return fmt.Errorf("version %q must be something like 1.0.0", m.Version)
	case m.Guarantee != abi.AtLeastOnce && m.Guarantee != abi.ExactlyOnce:
		return fmt.Errorf("guarantee %q must be %s or %s", m.Guarantee, abi.AtLeastOnce, abi.ExactlyOnce)
	case m.Guarantee == abi.ExactlyOnce && (m.Staging == nil || !slices.Contains(m.Staging.Reads, m.Staging.Writes)):
		return errors.New("an exactly-once connector must read the format it stages, as in staging: {writes: 1, reads: [1]}")
	case len(m.SinkTypes) == 0:
		return errors.New("sink_types must list at least one of append-only, upsert and retract")
	}
	for _, t := range m.SinkTypes {
		if t != abi.AppendOnly && t != abi.Upsert && t != abi.Retract {
			return fmt.Errorf("sink type %q must be append-only, upsert or retract", t)
		}
	}
	for _, alias := range m.Aliases {
		if !namePattern.MatchString(alias.Name) {
			return fmt.Errorf("alias %q is not a valid connector name", alias.Name)
		}
		if alias.Prefix != "" && alias.Property == "" {
			return fmt.Errorf("alias %q has a prefix and names no property", alias.Name)
		}
	}
	for _, size := range []string{m.Buffer.BatchSize, m.Buffer.MaxSize} {
		if _, err := ParseSize(size); size != "" && err != nil {
			return fmt.Errorf("buffer: %q %w", size, err)
		}
	}
	return checkProperties(m.Properties)
}

func checkProperties(properties []abi.Property) error {
	seen := map[string]bool{}
	for _, p := range properties {
		for _, name := range append([]string{p.Name}, p.Aliases...) {
			if name == "" || seen[name] {
				return fmt.Errorf("property name %q is empty or declared twice", name)
			}
			seen[name] = true
		}
		if !slices.Contains(propertyTypes, p.Type) {
			return fmt.Errorf("property %q has the unknown type %q", p.Name, p.Type)
		}
		if strings.HasSuffix(p.Name, "*") && (p.Required || p.Default != "" || len(p.Aliases) > 0) {
			return fmt.Errorf("property %q stands for many names, so it cannot be required or have a default or aliases", p.Name)
		}
		if p.Default != "" {
			if _, err := normalize(p, p.Default); err != nil {
				return fmt.Errorf("the default of property %q: %w", p.Name, err)
			}
		}
	}
	return nil
}
