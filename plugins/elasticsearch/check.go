package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// checkTarget passes over what it may not read, so that a user needs no privilege but to write.
func (w *writer) checkTarget(ctx context.Context) error {
	var server struct{ Version struct{ Number string } }
	switch err := w.client.call(ctx, http.MethodGet, "/", nil, &server); {
	case refusalIn(err).status == http.StatusForbidden:
	case refusalIn(err).status == http.StatusMethodNotAllowed: // an Elasticsearch without its module rest-root
	case err != nil:
		return err
	case server.Version.Number == "":
		return w.client.stranger()
	}
	if w.config.Index == "" {
		if w.finder != nil && w.layout.indexMoves && w.config.IndexPattern == "" {
			slog.Warn(`without "index_pattern", a row that changes its index can leave its old document behind`)
		}
		return nil
	}
	var indices map[string]struct {
		Settings struct {
			Durability string `json:"index.translog.durability"`
		}
	}
	err := w.client.call(ctx, http.MethodGet, indexPath(w.config.Index)+"/_settings/index.uuid,index.translog.durability?flat_settings=true", nil, &indices)
	if r := refusalIn(err); r.status == http.StatusForbidden || r.missingIndex() {
		return nil
	} else if err != nil {
		return fmt.Errorf("index %q: %w", w.config.Index, err)
	}
	if len(indices) > 1 && w.layout.changes {
		return abi.Errorf(abi.TargetMismatch, "%q stands for %d indices, and an update or a delete would reach only one of them; name one index",
			w.config.Index, len(indices))
	}
	for name, index := range indices {
		if strings.EqualFold(index.Settings.Durability, "async") {
			slog.Warn("index.translog.durability is async, so a crash of the server can lose acknowledged rows", "index", name)
		}
	}
	return nil
}
