package tenant

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

// node is a place in the configuration file. The file holds secrets, and the library's own decoding
// quotes values in its errors, so nodes are walked here. The first error is kept.
type node struct {
	*yaml.Node
	path string
	err  *error
}

// quotedInError matches what the library quotes of a value that starts with * or !.
var quotedInError = regexp.MustCompile("anchor '.*'|`.*`")

// parseYAML returns the file's only document, which is nil if there is none.
func parseYAML(text []byte) (*yaml.Node, error) {
	var first, second yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	err := documents.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err == nil {
		if err = documents.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("line %d starts a second document", second.Line)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(quotedInError.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "name (quote a value that starts with * or !)"))
	}
	return &first, nil
}

func (n node) fail(format string, values ...any) {
	if *n.err == nil {
		*n.err = fmt.Errorf("line %d: %s", n.Line, strings.TrimPrefix(n.path+": "+fmt.Sprintf(format, values...), ": "))
	}
}

func (n node) check(err error) {
	if err != nil {
		n.fail("%v", err)
	}
}

func (n node) child(content *yaml.Node, path string) node {
	if content.Kind == yaml.AliasNode {
		content = content.Alias
	}
	return node{content, strings.TrimPrefix(path, "."), n.err}
}

func (n node) empty() bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// entries visits a mapping.
func (n node) entries(visit func(key, value node)) {
	if n.Kind != yaml.MappingNode {
		if !n.empty() {
			n.fail("expected NAME: VALUE pairs")
		}
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.child(pair[0], n.path)
		if seen[key.text()] {
			key.fail("%.60q is given twice", key.Value)
		}
		if seen[key.Value] = true; *n.err == nil {
			visit(key, n.child(pair[1], n.path+"."+key.Value))
		}
	}
}

// settings visits a mapping whose keys are fixed.
type settings map[string]func(node)

func (n node) settings(known settings) {
	n.entries(func(key, value node) {
		names := slices.Sorted(maps.Keys(known))
		switch read := known[key.Value]; {
		case read != nil:
			read(value)
		case value.empty(): // then the key may be a secret that lacks its "value:"
			key.fail("unknown setting; there are %s", strings.Join(names, ", "))
		default:
			key.fail("there is no setting %.60q; the nearest is %q", key.Value, manifest.Nearest(key.Value, names))
		}
	})
}

func (n node) text() string {
	switch {
	case n.Kind != yaml.ScalarNode:
		n.fail("expected one value; quote one that starts with [ or {")
	case n.Anchor != "" && n.Value == "", !strings.HasPrefix(n.Tag, "!!"):
		n.fail("quote a value that starts with & or !")
	case n.Value == "":
		n.fail("the value is empty")
	}
	return n.Value
}

// items visits a list, for which one value may stand.
func (n node) items(visit func(node)) {
	switch {
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			visit(n.child(item, n.path))
		}
	case !n.empty():
		visit(n)
	}
}
