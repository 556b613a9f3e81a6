package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
)

// checkTarget passes over what it may not read, so that a user needs no privilege but to write.
func (w *writer) checkTarget(ctx context.Context) error {
	var server struct {
		Version struct{ Number, Distribution string }
	}
	switch err := w.client.call(ctx, http.MethodGet, "/", nil, &server); {
	case refusalIn(err).status == http.StatusForbidden:
	case refusalIn(err).status == http.StatusMethodNotAllowed: // an Elasticsearch without its module rest-root
	case err != nil:
		return err
	case server.Version.Number == "":
		return w.client.stranger()
	}
	if w.finder != nil {
		var major, minor int
		_, _ = fmt.Sscanf(server.Version.Number, "%d.%d", &major, &minor) // an unknown version counts as an old one
		w.finder.primaries = server.Version.Distribution == "opensearch" && (major > 2 || major == 2 && minor >= 7)
		if w.finder.remembers() {
			slog.Warn(`without "index_pattern", a row that changes its index can leave its old document behind`)
		}
	}
	return w.names.check(ctx, w.config.Index)
}
