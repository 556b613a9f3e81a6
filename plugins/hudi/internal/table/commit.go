package table

import (
	"context"
	"encoding/json"
	"maps"
	"path"
)

// Commit is the metadata of a commit, as Hudi keeps it in JSON.
type Commit struct {
	Stats     map[string][]WriteStat `json:"partitionToWriteStats"`
	Compacted bool                   `json:"compacted"`
	Extra     map[string]string      `json:"extraMetadata"`
	Operation string                 `json:"operationType"`
	// Replaced has the file ids that a replacecommit ends, by partition.
	Replaced map[string][]string `json:"partitionToReplaceFileIds,omitempty"`
}

// WriteStat describes a base file that a commit wrote.
type WriteStat struct {
	FileID     string `json:"fileId" avro:"fileId"`
	Path       string `json:"path" avro:"path"`
	PrevCommit string `json:"prevCommit" avro:"prevCommit"`
	Writes     int64  `json:"numWrites" avro:"numWrites"`
	Deletes    int64  `json:"numDeletes" avro:"numDeletes"`
	Updates    int64  `json:"numUpdateWrites" avro:"numUpdateWrites"`
	Inserts    int64  `json:"numInserts" avro:"numInserts"`
	Bytes      int64  `json:"totalWriteBytes" avro:"totalWriteBytes"`
	Errors     int64  `json:"totalWriteErrors" avro:"totalWriteErrors"`
	Partition  string `json:"partitionPath" avro:"partitionPath"`
	Size       int64  `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
}

// noCommit is the PrevCommit of a file group's first file.
const noCommit = "null"

// NewCommit returns metadata without files.
func NewCommit(operation, avroSchema string, extra map[string]string) *Commit {
	c := &Commit{Stats: map[string][]WriteStat{}, Operation: operation, Extra: map[string]string{"schema": avroSchema, mark: "1"}}
	maps.Copy(c.Extra, extra)
	return c
}

// Add records a file.
func (c *Commit) Add(stat WriteStat) { c.Stats[stat.Partition] = append(c.Stats[stat.Partition], stat) }

// Paths returns the files' paths within the table.
func (c *Commit) Paths() (paths []string) {
	for _, stats := range c.Stats {
		for _, stat := range stats {
			paths = append(paths, stat.Path)
		}
	}
	return paths
}

func (c *Commit) bytes() []byte {
	file, _ := json.MarshalIndent(c, "", "  ") // it holds only what JSON can
	return file
}

func (t *Table) readCommit(ctx context.Context, i Instant) (*Commit, error) {
	c := &Commit{}
	file, err := t.Store.Get(ctx, t.At(i.latestFile()))
	if err != nil || len(file) == 0 {
		return c, err
	}
	if err := json.Unmarshal(file, c); err != nil {
		return nil, t.Mismatch("has a damaged %s: %w", path.Base(i.latestFile()), err)
	}
	return c, nil
}

// Begin puts a commit on the timeline as requested, and then as inflight with the files that it may write.
func (t *Table) Begin(ctx context.Context, at string, plan *Commit) error {
	i := Instant{Time: at, Action: commitAction}
	requested := &Commit{Stats: map[string][]WriteStat{}, Operation: plan.Operation, Extra: map[string]string{mark: "1"}}
	if err := t.Store.PutNew(ctx, t.At(i.requestedFile()), requested.bytes()); err != nil {
		return err
	}
	return t.Store.PutNew(ctx, t.At(i.inflightFile()), plan.bytes())
}

// Complete makes a commit's files visible. It may be repeated.
func (t *Table) Complete(ctx context.Context, at string, c *Commit) error {
	return t.ensure(ctx, t.At(Instant{Time: at, Action: commitAction}.completedFile()), c.bytes())
}
