package tenant

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"
)

// The prefixes let people and secret scanners tell the kinds of token apart.
const (
	tenantPrefix   = "sht_"
	operatorPrefix = "sho_"
	idLength       = 12
)

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// TokenID returns the start of a hash, by which logs and commands name a token.
func TokenID(hash string) string { return strings.TrimPrefix(hash, "sha256:")[:idLength] }

// Mint returns a new token for a tenant, or with no name for the operator, and the hash that the
// configuration holds.
func Mint(owner string) (token, hash string, err error) {
	if token = operatorPrefix; owner != "" {
		token, err = tenantPrefix, checkName(owner)
	}
	token += rand.Text() + rand.Text()
	return token, hashOf([]byte(token)), err
}

// AddToken writes a hash into the configuration file, which gains the tenant if it lacks it.
func AddToken(path, owner, hash string) error {
	return edit(path, true, func(root *yaml.Node) error {
		keys := []string{"tenants", owner, "tokens"}
		if owner == "" {
			keys = []string{"operator", "tokens"}
		}
		at := root
		for _, key := range keys {
			if at = entry(at, key); at == nil || at.Anchor != "" || at.Kind == yaml.AliasNode {
				return fmt.Errorf("%s is not a plain part of the file; add the hash by hand", strings.Join(keys, "."))
			}
		}
		asList(at).Content = append(asList(at).Content, &yaml.Node{
			Kind: yaml.ScalarNode, Value: hash, LineComment: "minted " + time.Now().UTC().Format(time.DateOnly),
		})
		at.Style = 0 // a line for each, with room for its comment
		return nil
	})
}

// RemoveToken takes a token out of the configuration file, and says whose it was. It is named by
// itself, by its hash or by its id.
func RemoveToken(path, name string) (whose string, err error) {
	if strings.HasPrefix(name, tenantPrefix) || strings.HasPrefix(name, operatorPrefix) {
		name = hashOf([]byte(name))
	}
	id := strings.TrimPrefix(name, "sha256:")
	if _, err := hex.DecodeString(id); err != nil || len(id) < idLength {
		return "", fmt.Errorf("name the token by itself, or by at least %d digits of its hash", idLength)
	}
	err = edit(path, false, func(root *yaml.Node) error {
		holders := map[string]*yaml.Node{"": find(root, "operator")}
		if tenants := find(root, "tenants"); tenants != nil && tenants.Kind == yaml.MappingNode {
			for pair := range slices.Chunk(tenants.Content, 2) {
				holders[pair[0].Value] = pair[1]
			}
		}
		for owner, holder := range holders {
			if tokens := find(holder, "tokens"); tokens != nil {
				before := len(asList(tokens).Content)
				tokens.Content = slices.DeleteFunc(tokens.Content, func(n *yaml.Node) bool { return strings.HasPrefix(n.Value, "sha256:"+id) })
				if len(tokens.Content) < before {
					whose = describe(owner)
				}
			}
		}
		if whose == "" {
			return errors.New("it has no such token")
		}
		return nil
	})
	return whose, err
}

func find(mapping *yaml.Node, key string) *yaml.Node {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

// entry is find that adds what is missing. It returns nil if there is no mapping.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Tag == "!!null" {
		mapping.Kind, mapping.Tag, mapping.Value = yaml.MappingNode, "!!map", ""
	}
	if mapping.Kind == yaml.MappingNode && find(mapping, key) == nil {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"})
	}
	// What grows gets a line for each entry, and there a comment after it belongs to its key.
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yaml.MappingNode && pair[0].Value == key && pair[1].Kind != yaml.ScalarNode {
			pair[0].LineComment, pair[1].LineComment = cmp.Or(pair[0].LineComment, pair[1].LineComment), ""
		}
	}
	mapping.Style = 0
	return find(mapping, key)
}

func asList(n *yaml.Node) *yaml.Node {
	if only := *n; n.Kind == yaml.ScalarNode {
		if *n = (yaml.Node{Kind: yaml.SequenceNode}); only.Tag != "!!null" {
			n.Content = []*yaml.Node{&only}
		}
	}
	return n
}

// edit changes the file in one step, keeping its comments, owner and mode.
func edit(path string, create bool, change func(root *yaml.Node) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// Without the lock, one of two edits at once could bring a revoked token back.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // some file systems have no locks
	text, err := newConfig().read(path)
	if err != nil && (!create || !errors.Is(err, os.ErrNotExist)) {
		return err
	}
	if text, err = edited(text, change); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return errors.Join(replace(path, text), dir.Sync())
}

func edited(text []byte, change func(root *yaml.Node) error) ([]byte, error) {
	document, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if document == nil {
		if out.Write(text); len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) { // it is all comments
			out.WriteByte('\n')
		}
		document = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	if err := change(document.Content[0]); err != nil {
		return nil, err
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(document), encoder.Close())
	return out.Bytes(), err
}

func replace(path string, text []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if info, statErr := os.Stat(path); statErr == nil {
		owner := info.Sys().(*syscall.Stat_t)
		err = errors.Join(file.Chmod(info.Mode().Perm()), file.Chown(int(owner.Uid), int(owner.Gid)))
	}
	_, writeErr := file.Write(text)
	if err := errors.Join(err, writeErr, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
