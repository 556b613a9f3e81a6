package commit

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// read returns a file that a snapshot names.
func (t *Table) read(ctx context.Context, path string) ([]byte, error) {
	file, err := t.Files.Get(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, abi.Errorf(abi.Retryable, "the table's file %s is missing, or its snapshot has just expired", path)
	}
	return file, err
}

// manifestsOf takes nil for a table without snapshots. The result must not be changed.
func (t *Table) manifestsOf(ctx context.Context, s *table.Snapshot) ([]manifest.Listed, error) {
	switch {
	case s == nil:
		return nil, nil
	case s.ManifestList == "":
		return nil, abi.Errorf(abi.TargetMismatch, "snapshot %d has no manifest list; rewrite the table's manifests with a newer library", s.ID)
	case s.ManifestList == t.listPath:
		return t.list, nil
	}
	file, err := t.read(ctx, s.ManifestList)
	if err != nil {
		return nil, err
	}
	list, err := manifest.ReadList(file)
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "cannot read the manifest list %s: %w", s.ManifestList, err)
	}
	return list, nil
}

// longHistory is the number of snapshots whose list takes some megabytes.
const longHistory = 5000

// warnOfLongHistory does so again after each thousand more.
func (t *Table) warnOfLongHistory(base *table.Metadata) {
	if n := base.HistoryLength(); n >= max(longHistory, t.warnedAt+1000) {
		t.warnedAt = n
		slog.Warn("every commit rewrites the table's list of snapshots; expire them, or set enable_snapshot_expiration", "table", t.Name.String(), "snapshots", n)
	}
}

const (
	// expireEvery spreads the cost of parsing all snapshots over as many commits.
	expireEvery = 10
	mostExpired = 200
)

// expire follows a commit that moved the table's sequence number. It removes no data file: which ones a
// compaction has made obsolete only a reading of all manifests could tell.
func (t *Table) expire(ctx context.Context, from, to int64) error {
	if t.Retention == nil || from/expireEvery == to/expireEvery {
		return nil
	}
	// It is tried once. The next time takes over what this one fails at, but for files, which stay.
	base, err := t.load(ctx, true)
	if err != nil || !base.Flag("gc.enabled", true) {
		return err
	}
	expiry, err := base.Expired(time.Now().UnixMilli(), *t.Retention, mostExpired)
	if err != nil || len(expiry.Snapshots) == 0 {
		return err
	}
	change := &table.Change{}
	for _, s := range expiry.Snapshots {
		change.Expire = append(change.Expire, s.ID)
	}
	if err := t.Catalog.Commit(ctx, base, change); passing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return t.removeExpired(ctx, expiry)
}

func (t *Table) removeExpired(ctx context.Context, expiry table.Expiry) error {
	var files []string
	if expiry.Heir != nil {
		seen := map[string]bool{}
		for i, s := range slices.Concat([]table.Snapshot{*expiry.Heir}, expiry.Snapshots) {
			list, err := t.manifestsOf(ctx, &s)
			if err != nil {
				return err
			}
			for _, l := range list {
				if i > 0 && !seen[l.Path] {
					files = append(files, l.Path)
				}
				seen[l.Path] = true
			}
		}
	}
	for _, s := range expiry.Snapshots {
		files = append(files, s.ManifestList)
	}
	return t.Files.Remove(ctx, files...)
}
