package table

import (
	"context"
	"io/fs"
	"path"
	"slices"
)

// upkeepInterval is how many commits are cleaned up after and archived at once, at the least. After a long
// time without upkeep, each commit catches up on maxUpkeep instants.
const (
	upkeepInterval = 10
	maxUpkeep      = 100
	cleanPolicy    = "KEEP_LATEST_COMMITS"
)

// Upkeep is what Hudi's cleaner and archiver would do: it removes the files that no commit from Earliest on
// can see, and moves the instants before that one from the timeline to the archive.
type Upkeep struct {
	// Time is the instant of the clean, which happens only if there are Paths.
	Time     string   `json:"time"`
	Earliest string   `json:"earliest"`
	Latest   string   `json:"latest"`
	Paths    []string `json:"paths,omitempty"`
	// Instants are archived as Content, in the file of the number Archive.
	Instants Timeline `json:"instants"`
	Archive  int      `json:"archive"`
	Content  []byte   `json:"content"`
}

// PlanUpkeep returns nil unless upkeep is due, if so many commits are to stay readable. It never passes an
// instant that is pending, or a savepoint, a replacecommit or another action that only Hudi can archive.
func (v *View) PlanUpkeep(ctx context.Context, retain int, at string) (*Upkeep, error) {
	commits := v.Timeline.commits()
	if retain == 0 || len(commits) < retain+upkeepInterval {
		return nil, nil
	}
	limit := min(commits[len(commits)-retain].Time, v.Timeline[min(maxUpkeep, len(v.Timeline)-1)].Time)
	for _, i := range v.Timeline {
		if !i.Completed || i.Action != commitAction && i.Action != cleanAction && i.Action != rollbackAction {
			limit = min(limit, i.Time)
		}
	}
	old := commits.where(func(i Instant) bool { return i.Time <= limit })
	if len(old) < 2 {
		return nil, nil
	}
	u := &Upkeep{Time: at, Earliest: old[len(old)-1].Time, Latest: commits[len(commits)-1].Time}
	u.Instants = v.Timeline.where(func(i Instant) bool { return i.Time < u.Earliest })
	// A file goes only on the word of a commit that was based on it or on a later one.
	superseded := map[string]map[string]string{}
	var entries []record
	for _, i := range u.Instants {
		entry, c, err := v.archiveEntry(ctx, i)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
		for partition, stats := range c.Stats {
			for _, stat := range stats {
				if isTime(stat.PrevCommit) && stat.PrevCommit < i.Time {
					if superseded[partition] == nil {
						superseded[partition] = map[string]string{}
					}
					superseded[partition][stat.FileID] = stat.PrevCommit
				}
			}
		}
		// Once the timeline starts later, a file that was written after its rollback would pass for committed.
		u.Paths = append(u.Paths, v.past.undone(entry)...)
	}
	for partition, groups := range superseded {
		if partition != "" && !fs.ValidPath(partition) {
			return nil, v.Mismatch("has a commit to the partition %.200q, which is not within it", partition)
		}
		files, err := v.Store.List(ctx, v.At(partition), "")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if g, ok := parseBase(partition, file.Name); ok && g.Time <= groups[g.ID] {
				u.Paths = append(u.Paths, g.BasePath())
			}
		}
	}
	var err error
	if u.Content, err = archiveBlock(entries); err != nil {
		return nil, err
	}
	u.Archive, err = v.nextArchive(ctx, v.past.Archive)
	return u, err
}

// Keep carries upkeep out. Several processes may do so at once, and again.
func (t *Table) Keep(ctx context.Context, u *Upkeep) error {
	if len(u.Paths) > 0 {
		if err := t.clean(ctx, u); err != nil {
			return err
		}
	}
	if err := t.ensure(ctx, t.archiveFile(u.Archive), u.Content); err != nil {
		return err
	}
	// No commit may look pending or leave a gap meanwhile, or readers would ignore its files.
	if err := t.Remove(ctx, slices.Concat(each(u.Instants, Instant.requestedFile), each(u.Instants, Instant.inflightFile))...); err != nil {
		return err
	}
	for _, i := range u.Instants {
		if err := t.Remove(ctx, i.completedFile()); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) clean(ctx context.Context, u *Upkeep) error {
	files, partitions := map[string][]record{}, map[string]record{}
	for partition, paths := range byPartition(u.Paths) {
		files[partition] = each(paths, func(p string) record { return record{"filePath": t.At(p)} })
		names := each(paths, path.Base)
		partitions[partition] = record{"partitionPath": partition, "policy": cleanPolicy, "deletePathPatterns": names, "successDeleteFiles": names}
	}
	plan, err := container(cleanPlanModel, record{
		"earliestInstantToRetain":      record{"timestamp": u.Earliest, "action": commitAction, "state": "COMPLETED"},
		"lastCompletedCommitTimestamp": u.Latest, "policy": cleanPolicy, "version": 2, "filePathsToBeDeletedPerPartition": files,
	})
	if err != nil {
		return err
	}
	result, err := container(cleanModel, record{
		"startCleanTime": u.Time, "totalFilesDeleted": len(u.Paths), "earliestCommitToRetain": u.Earliest,
		"lastCompletedCommitTimestamp": u.Latest, "partitionMetadata": partitions, "version": 2,
	})
	if err != nil {
		return err
	}
	return t.removeAs(ctx, Instant{Time: u.Time, Action: cleanAction}, plan, result, u.Paths)
}
