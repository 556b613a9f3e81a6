package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
)

// names knows which index each name stands for. Were that to change under a sink with updates, the
// documents in the old index would stay as they are.
type names struct {
	client *client
	// changes is false for an append-only sink, and merges is keep_other_fields.
	changes, merges bool

	mu sync.Mutex
	// concrete has "" for a name that is checked but not known yet.
	concrete map[string]string
}

type indexDescription struct {
	Aliases map[string]struct {
		IsWriteIndex bool `json:"is_write_index"`
	}
	Mappings struct {
		Source struct {
			Enabled            *bool
			Includes, Excludes []string
		} `json:"_source"`
	}
	Settings struct {
		Durability string `json:"index.translog.durability"`
	}
}

// describe returns the indices that a name or a pattern stands for.
func (c *client) describe(ctx context.Context, name string) (indices map[string]indexDescription, err error) {
	err = c.call(ctx, http.MethodGet, indexPath(name)+"?flat_settings=true&"+everyIndex, nil, &indices)
	return indices, err
}

// checkWholeSource guards whatever has the server write a document again from what it has stored.
func checkWholeSource(indices map[string]indexDescription) error {
	for name, index := range indices {
		if s := index.Mappings.Source; s.Enabled != nil && !*s.Enabled || len(s.Includes)+len(s.Excludes) > 0 {
			return abi.Errorf(abi.TargetMismatch, "index %q keeps only a part of each document in _source, and an update in place would erase the rest", name)
		}
	}
	return nil
}

// check looks at a name, which may be empty, when it first occurs.
func (n *names) check(ctx context.Context, name string) error {
	if _, checked := n.concrete[name]; checked || name == "" {
		return nil
	}
	indices, err := n.client.describe(ctx, name)
	if r := refusalIn(err); err != nil && r.status != http.StatusForbidden && !r.missingIndex() {
		return fmt.Errorf("index %q: %w", name, err)
	}
	if len(indices) > 1 && n.changes {
		return abi.Errorf(abi.TargetMismatch, "%q stands for %d indices, and an update or a delete would reach only one of them; name one index", name, len(indices))
	}
	n.concrete[name] = ""
	for concrete, index := range indices {
		if n.concrete[name] = concrete; n.changes && index.Aliases[name].IsWriteIndex {
			return abi.Errorf(abi.TargetMismatch, "alias %q has a write index, and once it is rolled over, updates and deletes miss the older ones; name one index", name)
		}
		if strings.EqualFold(index.Settings.Durability, "async") {
			slog.Warn("index.translog.durability is async, so a crash of the server can lose acknowledged rows", "index", concrete)
		}
	}
	if n.merges {
		return checkWholeSource(indices)
	}
	return nil
}

// confirm takes the index that an action for a name has reached. Unlike check, it may be called concurrently.
func (n *names) confirm(name string, reached []byte) error {
	if !n.changes || len(reached) == 0 {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.concrete[name]; known == "" {
		n.concrete[strings.Clone(name)] = string(reached)
	} else if known != string(reached) {
		return abi.Errorf(abi.TargetMismatch, "%q stood for index %q and now leads to %q, where updates and deletes miss the earlier documents; "+
			"start the sink again only if those were copied there", name, known, reached)
	}
	return nil
}
