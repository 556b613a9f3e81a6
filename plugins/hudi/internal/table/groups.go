package table

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

const (
	partitionFile = ".hoodie_partition_metadata"
	// writeToken is in the name of every base file of ours. Hudi's writers put the numbers of a task there.
	writeToken = "0-0-5150"
)

// Group is a file group. One that has no file yet has no Base.
type Group struct {
	Partition, ID string
	// Base is the name of its latest committed file, and Time that file's instant.
	Base, Time string
}

// parseBase reads a name of the form ID_TOKEN_INSTANT.parquet.
func parseBase(partition, name string) (Group, bool) {
	stem, ok := strings.CutSuffix(name, ".parquet")
	parts := strings.Split(stem, "_")
	if !ok || len(parts) != 3 || strings.HasPrefix(stem, ".") || !isTime(parts[2]) {
		return Group{}, false
	}
	return Group{Partition: partition, ID: parts[0], Base: name, Time: parts[2]}, true
}

// BasePath returns the path of Base within the table.
func (g Group) BasePath() string { return join(g.Partition, g.Base) }

// Foreign reports whether another program wrote Base.
func (g Group) Foreign() bool { return g.Base != "" && !strings.Contains(g.Base, "_"+writeToken+"_") }

// Next describes the file that a commit at that time writes for the group, without its counts.
func (g Group) Next(at string) WriteStat {
	name := g.ID + "_" + writeToken + "_" + at + ".parquet"
	return WriteStat{FileID: g.ID, Partition: g.Partition, Path: join(g.Partition, name), PrevCommit: cmp.Or(g.Time, noCommit)}
}

// NewGroup returns a group whose id follows from the seed. A commit that is tried again thus writes the
// same groups, and its files hide any that the earlier try still leaves.
func NewGroup(partition, seed string) Group {
	sum := sha256.Sum256([]byte(partition + "\x00" + seed))
	return Group{Partition: partition, ID: fmt.Sprintf("%x-%x-%x-%x-%x-0", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])}
}

// bucketPart is where the id of a bucket's group has its number.
func bucketPart(id string) string { return id[:min(len(id), 8)] }

// Partition is the file groups of one folder.
type Partition struct {
	Path   string
	Groups []Group
	view   *View
}

// Partition lists one, which need not exist.
func (v *View) Partition(ctx context.Context, path string) (*Partition, error) {
	entries, err := v.Store.List(ctx, v.At(path), "")
	if err != nil {
		return nil, err
	}
	return v.partitionOf(ctx, path, entries)
}

func (v *View) partitionOf(ctx context.Context, path string, entries []store.Entry) (*Partition, error) {
	latest := map[string]Group{}
	var late []string
	for _, entry := range entries {
		g, ok := parseBase(path, entry.Name)
		switch _, known := v.written[g.Time]; {
		case !ok || entry.Folder || v.replaced[[2]string{path, g.ID}]:
		case !g.Foreign() && slices.Contains(v.past.RolledBack, g.Time):
			late = append(late, g.BasePath())
		case v.committed(g.Time):
			if g.Time > latest[g.ID].Time {
				latest[g.ID] = g
			}
		case known:
			v.busy[[2]string{path, bucketPart(g.ID)}] = g.Time
		}
	}
	groups := slices.SortedFunc(maps.Values(latest), func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	return &Partition{Path: path, Groups: groups, view: v}, v.Remove(ctx, late...)
}

// Partitions lists the whole table.
func (v *View) Partitions(ctx context.Context) (found []*Partition, err error) {
	for folders := []string{""}; len(folders) > 0; folders = folders[1:] {
		entries, err := v.Store.List(ctx, v.At(folders[0]), "")
		if err != nil {
			return nil, err
		}
		if len(v.Layout.Partition) == 0 || folders[0] != "" && slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Name == partitionFile }) {
			p, err := v.partitionOf(ctx, folders[0], entries)
			if err != nil {
				return nil, err
			}
			found = append(found, p)
			continue
		}
		for _, entry := range entries {
			if entry.Folder && entry.Name != metaFolder {
				folders = append(folders, join(folders[0], entry.Name))
			}
		}
	}
	return found, nil
}

// Buckets returns the groups by the number of their bucket.
func (p *Partition) Buckets() (map[int]Group, error) {
	buckets := map[int]Group{}
	for _, g := range p.Groups {
		n, err := strconv.ParseUint(bucketPart(g.ID), 10, 31)
		if _, twice := buckets[int(n)]; err != nil || twice || int(n) >= p.view.Layout.Buckets {
			return nil, p.view.Mismatch("has the file %s, which does not fit a bucket index of %d buckets", g.BasePath(), p.view.Layout.Buckets)
		}
		buckets[int(n)] = g
	}
	return buckets, nil
}

// NewBucket returns the group that a bucket gets with its first row. Readers would ignore one with the id of
// a group that was replaced.
func (v *View) NewBucket(partition string, bucket int) Group {
	for n := 0; ; n++ {
		g := NewGroup(partition, fmt.Sprint(bucket, " ", n))
		if g.ID = fmt.Sprintf("%08d", bucket) + g.ID[8:]; !v.replaced[[2]string{partition, g.ID}] {
			return g
		}
	}
}

// CheckFree fails if another program's commit is writing the group, whose partition has been listed: one of
// the two new files would hide the other.
func (v *View) CheckFree(g Group) error {
	if at := cmp.Or(v.busy[[2]string{g.Partition, bucketPart(g.ID)}], v.busy[[2]string{g.Partition, ""}]); at != "" {
		return abi.Errorf(abi.Retryable, "another program's instant %s is writing to %s; let it complete, or roll it back with Hudi", at, v.At(g.Partition))
	}
	return nil
}

// EnsurePartition writes the file by which Hudi knows a folder for a partition.
func (t *Table) EnsurePartition(ctx context.Context, path, at string) error {
	if there, err := t.has(ctx, t.At(path, partitionFile)); there || err != nil {
		return err
	}
	depth := min(len(path), 1) + strings.Count(path, "/")
	return t.ensure(ctx, t.At(path, partitionFile), properties{"commitTime": at, "partitionDepth": strconv.Itoa(depth)}.bytes())
}
