package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// Files is what Resolve may do with the paths that properties name. Paths are absolute.
type Files interface {
	CheckFolder(path string) error
	ReadFile(path string) ([]byte, error)
}

// Resolve checks the given properties against the declared ones and returns them as a connector
// sees them: under their main names, in their normal spellings, with defaults. An empty value counts
// as absent, except for a string that has no list of values.
func Resolve(declared []abi.Property, given map[string]string, files Files) (map[string]string, error) {
	resolved, givenAs := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p, ok := Find(declared, name)
		if !ok {
			return nil, unknown(declared, name)
		}
		if given[name] == "" && (p.Required || len(p.Values) > 0 || p.Type != "" && p.Type != abi.StringProperty) {
			continue
		}
		value, err := resolveValue(p, given[name], files)
		if err != nil {
			return nil, propertyError(name, err)
		}
		if earlier, ok := resolved[p.Name]; ok && earlier != value {
			return nil, abi.Errorf(abi.InvalidConfig, "properties %q and %q are the same option and disagree; give one", givenAs[p.Name], name)
		}
		resolved[p.Name], givenAs[p.Name] = value, name
	}
	for _, p := range declared {
		if _, ok := resolved[p.Name]; ok {
			continue
		}
		if p.Required {
			return nil, abi.Errorf(abi.InvalidConfig, "property %q is required", p.Name)
		}
		if p.Default != "" {
			value, err := resolveValue(p, p.Default, files)
			if err != nil {
				return nil, propertyError(p.Name, err)
			}
			resolved[p.Name] = value
		}
	}
	return resolved, nil
}

func propertyError(name string, err error) error {
	kind := abi.InvalidConfig
	if abi.KindOf(err) == abi.Denied {
		kind = abi.Denied
	}
	return abi.Errorf(kind, "property %q: %w", name, err)
}

// Find returns the declaration of name. One that matched by prefix, the longest if several do,
// comes back under that name.
func Find(declared []abi.Property, name string) (abi.Property, bool) {
	for _, p := range declared {
		if p.Name == name || slices.Contains(p.Aliases, name) {
			return p, true
		}
	}
	var best abi.Property
	for _, p := range declared {
		prefix, ok := strings.CutSuffix(p.Name, "*")
		if ok && len(name) > len(prefix) && strings.HasPrefix(name, prefix) && len(p.Name) > len(best.Name) {
			best = p
		}
	}
	found := best.Name != ""
	best.Name = name
	return best, found
}

func unknown(declared []abi.Property, name string) error {
	var known []string
	for _, p := range declared {
		known = append(append(known, p.Name), p.Aliases...)
	}
	if len(known) == 0 {
		return abi.Errorf(abi.InvalidConfig, "unknown property %.100q; the connector has none", name)
	}
	return abi.Errorf(abi.InvalidConfig, "unknown property %.100q; the nearest known one is %q", name, Nearest(name, known))
}

func resolveValue(p abi.Property, value string, files Files) (string, error) {
	if !IsFolder(p, value) && (p.Type != abi.PEMProperty || strings.Contains(value, "-----BEGIN")) {
		return normalize(p, value)
	}
	if p.Type == abi.PEMProperty && !couldBePath(value) {
		return "", errors.New("the value is neither PEM text nor a path") // and may be a key, so is not shown
	}
	value = strings.TrimPrefix(value, "file://")
	if scheme, _, isURL := strings.Cut(value, "://"); isURL { // the rest may hold a password
		return "", fmt.Errorf("a URL that starts with %.40q is not a local path", scheme+"://")
	}
	if strings.ContainsRune(value, 0) {
		return "", errors.New("a path cannot hold a zero byte")
	}
	path, err := filepath.Abs(value)
	if err != nil {
		return "", err
	}
	if p.Type != abi.PEMProperty {
		return path, files.CheckFolder(path)
	}
	text, err := files.ReadFile(path)
	if err == nil && !strings.Contains(string(text), "-----BEGIN") {
		err = fmt.Errorf("%s holds no PEM text", path)
	}
	return string(text), err
}

// couldBePath tells a path from a key that has lost its PEM lines or was encoded as base64 again.
func couldBePath(value string) bool {
	_, err := base64.StdEncoding.DecodeString(value)
	return len(value) <= 1024 && !strings.Contains(value, "\n") && (err != nil || len(value) < 64 || value[0] == '/')
}

// IsFolder reports whether a property's value stands for a folder.
func IsFolder(p abi.Property, value string) bool {
	return p.Type == abi.FolderProperty || p.Type == abi.LocationProperty && (strings.HasPrefix(value, "file://") || !strings.Contains(value, "://"))
}

// NamesPath reports whether a property's value is a path, and returns it.
func NamesPath(p abi.Property, value string) (path string, names bool) {
	path = strings.TrimPrefix(value, "file://")
	names = IsFolder(p, value) || p.Type == abi.PEMProperty && !strings.Contains(value, "-----BEGIN") && couldBePath(value)
	return path, names && path != "" && !strings.Contains(path, "://")
}

// AnyFile is the Files of someone who may use them all.
type AnyFile struct{}

// CheckFolder allows every folder.
func (AnyFile) CheckFolder(string) error { return nil }

// ReadFile is os.ReadFile.
func (AnyFile) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

// IsText reports whether name, which may be an alias, takes any text. So does one that is not declared.
func IsText(declared []abi.Property, name string) bool {
	p, _ := Find(declared, name)
	return len(p.Values) == 0 && slices.Contains([]abi.PropertyType{"", abi.StringProperty, abi.AddressProperty, abi.PEMProperty}, p.Type)
}

// IsSecret reports whether name, which may be an alias, is declared secret.
func IsSecret(declared []abi.Property, name string) bool {
	p, _ := Find(declared, name)
	return p.Secret
}
