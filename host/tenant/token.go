package tenant

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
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
				if len(tokens.Content) == 0 { // the library puts an empty list after a comment on a line of its own
					*tokens = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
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
