package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
)

// Rollback undoes a commit that never completed.
type Rollback struct {
	// Time is the rollback's own instant.
	Time   string `json:"time"`
	Commit string `json:"commit"`
	// Paths are the files that the commit may have written.
	Paths []string `json:"paths,omitempty"`
}

// Roll carries a rollback out. Several processes may do so at once, and again.
func (t *Table) Roll(ctx context.Context, r *Rollback) error {
	requests, partitions := []record{}, map[string]record{}
	for partition, paths := range byPartition(r.Paths) {
		locations := each(paths, func(p string) string { return t.At(p) })
		requests = append(requests, record{"partitionPath": partition, "filesToBeDeleted": locations})
		partitions[partition] = record{"partitionPath": partition, "successDeleteFiles": locations}
	}
	undone := record{"commitTime": r.Commit, "action": commitAction}
	plan, err := container(rollbackPlanModel, record{"instantToRollback": undone, "RollbackRequests": requests, "version": 1})
	if err != nil {
		return err
	}
	result, err := container(rollbackModel, record{
		"startRollbackTime": r.Time, "totalFilesDeleted": len(r.Paths), "commitsRollback": []string{r.Commit},
		"partitionMetadata": partitions, "version": 1, "instantsRollback": []record{undone},
	})
	if err != nil {
		return err
	}
	commit := Instant{Time: r.Commit, Action: commitAction}
	return t.removeAs(ctx, Instant{Time: r.Time, Action: rollbackAction}, plan, result, r.Paths, []string{commit.inflightFile()}, []string{commit.requestedFile()})
}

// RemoveLate removes again the files of our commits whose rollbacks are on the timeline. A process that slept
// through its rollback may have written one since, and hudi-rs would read that whatever the timeline says.
func (t *Table) RemoveLate(ctx context.Context, past Past) error {
	if len(past.RolledBack) == 0 {
		return nil
	}
	timeline, err := t.ListTimeline(ctx)
	if err != nil {
		return err
	}
	var paths []string
	for _, i := range timeline.where(func(i Instant) bool { return i.Action == rollbackAction && i.Completed }) {
		entry, _, err := t.archiveEntry(ctx, i)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // as when it has just been archived
			return err
		}
		paths = append(paths, past.undone(entry)...)
	}
	return t.Remove(ctx, paths...)
}

// undone returns the files that an entry's rollback of one of our commits was to remove.
func (p Past) undone(entry record) (paths []string) {
	rollback, _ := entry["hoodieRollbackMetadata"].(record)
	partitions, _ := rollback["partitionMetadata"].(record)
	for partition, removed := range partitions {
		removed, _ := removed.(record)
		files, _ := removed["successDeleteFiles"].([]any)
		for _, file := range files {
			file, _ := file.(string)
			if g, ok := parseBase(partition, path.Base(file)); ok && !g.Foreign() && slices.Contains(p.RolledBack, g.Time) {
				paths = append(paths, g.BasePath())
			}
		}
	}
	return paths
}

// removeAs takes an instant through its states, and removes sets of files in turn while it is inflight.
func (t *Table) removeAs(ctx context.Context, i Instant, plan, result []byte, sets ...[]string) error {
	for _, file := range []string{i.requestedFile(), i.inflightFile()} {
		if err := t.ensure(ctx, t.At(file), plan); err != nil {
			return err
		}
	}
	for _, paths := range sets {
		if err := t.Remove(ctx, paths...); err != nil {
			return err
		}
	}
	return t.ensure(ctx, t.At(i.completedFile()), result)
}

func byPartition(paths []string) map[string][]string {
	sorted := map[string][]string{}
	for _, p := range paths {
		folder, _ := path.Split(p)
		folder = folder[:max(len(folder)-1, 0)]
		sorted[folder] = append(sorted[folder], p)
	}
	return sorted
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
