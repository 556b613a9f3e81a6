package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxSize is the longest text that Parse takes.
	MaxSize = 1 << 20
	// maxNodes and maxDepth bound what aliases can make of a short text.
	maxNodes, maxDepth = 10_000, 8
)

// Load reads the pipelines of a file. Their relative paths count from it, and it gives its name to one
// that has none.
func Load(path string) ([]Spec, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	specs, err := Parse(text)
	for i := range specs {
		s := &specs[i]
		s.Name = cmp.Or(s.Name, nameFrom(stem(path)))
		if !filepath.IsAbs(s.Own[BaseDir]) {
			s.Own[BaseDir] = filepath.Join(dir, s.Own[BaseDir])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return specs, nil
}

// Parse reads one pipeline from each document of YAML or JSON. Values are kept as they are written, so
// that 007 stays 007. A nested key is the same as one with dots, and a list as a text with commas.
func Parse(text []byte) (specs []Spec, err error) {
	if len(text) > MaxSize {
		return nil, invalid("a pipeline's definition has at most %d MiB", MaxSize>>20)
	}
	r := reader{}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := documents.Decode(&root); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, invalid("%s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		top := root.Content[0]
		if top.Tag == "!!null" {
			continue
		} else if top.Kind != yaml.MappingNode {
			return nil, invalid("line %d: a pipeline is a YAML mapping with name, source and sink; to load a file of rows, write --from FILE --to TARGET", top.Line)
		}
		flat := map[string]string{}
		if err := r.mapping(flat, "", top, 0); err != nil {
			return nil, err
		}
		s := Spec{Source: map[string]string{}, Sink: map[string]string{}, Own: map[string]string{}}
		for name, value := range flat {
			if name == "source" || name == "sink" {
				return nil, invalid("%s must hold properties, as in %[1]s: {connector: NAME}", name)
			}
			s.Set(name, value)
		}
		specs = append(specs, s)
	}
	if len(specs) == 0 {
		return nil, invalid("there is no pipeline in it")
	}
	return specs, nil
}

// Set takes a name as the top of a file has it: source.NAME, sink.NAME or a setting.
func (s *Spec) Set(name, value string) {
	if property, ok := strings.CutPrefix(name, "source."); ok {
		s.Source[property] = value
	} else if property, ok := strings.CutPrefix(name, "sink."); ok {
		s.Sink[property] = value
	} else if name == "name" {
		s.Name = value
	} else {
		s.Own[name] = value
	}
}

type reader struct{ nodes, bytes int }

func (r *reader) visit(node *yaml.Node, depth int) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if r.nodes, r.bytes = r.nodes+1, r.bytes+len(node.Value); r.nodes > maxNodes || r.bytes > 2*MaxSize || depth > maxDepth {
		return nil, invalid("line %d: the definition is too large, or nests too deeply", node.Line)
	}
	return node, nil
}

func (r *reader) mapping(flat map[string]string, prefix string, node *yaml.Node, depth int) error {
	merged := map[string]string{}
	for i := 0; i < len(node.Content); i += 2 {
		key, err := r.visit(node.Content[i], depth)
		if err != nil {
			return err
		}
		value, err := r.visit(node.Content[i+1], depth)
		name := prefix + key.Value
		switch _, twice := flat[name]; {
		case err != nil:
		case key.Kind != yaml.ScalarNode:
			err = invalid("line %d: a key must be plain text", key.Line)
		case key.Tag == "!!merge" && value.Kind == yaml.MappingNode:
			err = r.mapping(merged, prefix, value, depth+1)
		case twice:
			err = invalid("line %d: %.100s is given twice", key.Line, name)
		case value.Kind == yaml.MappingNode && name != "source.columns" && !isPlaceholder(value):
			err = r.mapping(flat, name+".", value, depth+1)
		default:
			flat[name], err = r.text(value, depth)
		}
		if err != nil {
			return err
		}
	}
	maps.Copy(merged, flat)
	maps.Copy(flat, merged)
	return nil
}

// isPlaceholder reports whether YAML has taken an unquoted {table} for a mapping.
func isPlaceholder(node *yaml.Node) bool {
	return node.Style == yaml.FlowStyle && len(node.Content) == 2 && node.Content[1].Tag == "!!null" &&
		(node.Content[0].Value == "table" || node.Content[0].Value == "schema")
}

// text spells a list with commas, and a mapping, which only columns can be, as a list of NAME TYPE.
func (r *reader) text(node *yaml.Node, depth int) (string, error) {
	switch {
	case node.Tag == "!!null" && node.Kind == yaml.ScalarNode:
		return "", nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	case node.Kind == yaml.MappingNode && isPlaceholder(node):
		return "{" + node.Content[0].Value + "}", nil
	}
	var items []string
	for i, child := range node.Content {
		child, err := r.visit(child, depth+1)
		if err != nil {
			return "", err
		}
		item, err := r.text(child, depth+1)
		switch {
		case err != nil:
			return "", err
		case node.Kind == yaml.SequenceNode:
			items = append(items, item)
		case i%2 == 0:
			items = append(items, `"`+strings.ReplaceAll(child.Value, `"`, `""`)+`"`)
		default:
			items[i/2] += " " + item
		}
	}
	return strings.Join(items, ","), nil
}

var variable = regexp.MustCompile(`\$?\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// Expand replaces each ${VAR} and ${VAR:-DEFAULT} by the environment's value. $${VAR} is the text ${VAR}.
func (s *Spec) Expand() (err error) {
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(whole string) string {
			if strings.HasPrefix(whole, "$$") {
				return whole[1:]
			}
			parts := variable.FindStringSubmatch(whole)
			value, set := os.LookupEnv(parts[1])
			if parts[2] != "" {
				return cmp.Or(value, parts[2][2:])
			} else if !set && err == nil {
				err = invalid("the environment has no variable %s; set it, or write ${%[1]s:-DEFAULT}", parts[1])
			}
			return value
		})
	}
	s.Name = expand(s.Name)
	for _, part := range []map[string]string{s.Source, s.Sink, s.Own} {
		for name, value := range part {
			part[name] = expand(value)
		}
	}
	return err
}
