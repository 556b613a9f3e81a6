// Package stage is what a writer leaves for a commit: Parquet files of changes, in the table's own types and
// where no reader looks, and the metadata that lists them.
package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

const (
	format = 1
	folder = "staged"
	// Order is a column of the files of a keyed table, beside the record key. It rises with each of the
	// writer's changes, whichever file that goes to.
	Order = "_hoodie_order"
)

// Stage is one writer's epoch.
type Stage struct {
	Format int    `json:"format"`
	ID     string `json:"-"`
	Epoch  uint64 `json:"-"`
	// Layout and Schema are the table's as the writer knew it, with the columns that it adds.
	Layout string `json:"layout"`
	Schema string `json:"schema"`
	Files  []File `json:"files,omitempty"`

	// An alteration has no rows. Its one file, if any, has the values that earlier rows get in its new columns.
	Alters   bool `json:"alters,omitempty"`
	Truncate bool `json:"truncate,omitempty"`
}

// Place is where all changes in a file go.
type Place struct {
	Partition string `json:"partition,omitempty"`
	Bucket    int    `json:"bucket,omitempty"`
	// Deletes have only a key and an order, and no partition if keys roam.
	Deletes bool `json:"deletes,omitempty"`
}

// File is one of a stage's files, which are named by their position among those.
type File struct {
	Place
	Size int64 `json:"size"`
	Rows int64 `json:"rows"`
	// KeyBytes is the size of all its record keys and of any precombine values that are text or bytes.
	KeyBytes int64 `json:"key_bytes,omitempty"`
}

// Parse reads a stage's metadata.
func Parse(staged abi.Stage) (*Stage, error) {
	s := &Stage{ID: staged.ID, Epoch: staged.Epoch}
	if err := json.Unmarshal(staged.Metadata, s); err != nil || s.Format != format {
		return nil, fmt.Errorf("the metadata of stage %s is not of staging format %d", staged.ID, format)
	}
	return s, nil
}

// Empty reports whether the stage changes nothing, as when all its rows were set aside.
func (s *Stage) Empty() bool { return len(s.Files) == 0 && !s.Alters }

// Location returns that of the stage's nth file.
func (s *Stage) Location(t *table.Table, n int) string {
	return t.Own(folder, fmt.Sprint(s.ID, "-", n))
}

// Verify finds each of the stages' files whole.
func Verify(ctx context.Context, t *table.Table, stages ...*Stage) error {
	for _, s := range stages {
		if err := s.verify(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stage) verify(ctx context.Context, t *table.Table) error {
	for n, file := range s.Files {
		size, err := t.Store.Size(ctx, s.Location(t, n))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the staged file %s is gone", s.Location(t, n))
		case err != nil:
			return err
		case size != file.Size:
			return fmt.Errorf("the staged file %s has %d bytes instead of %d", s.Location(t, n), size, file.Size)
		}
	}
	return nil
}

// Remove removes the files of stages that were committed.
func Remove(ctx context.Context, t *table.Table, stages ...*Stage) error {
	var locations []string
	for _, s := range stages {
		for n := range s.Files {
			locations = append(locations, s.Location(t, n))
		}
	}
	return t.Store.Remove(ctx, locations...)
}

// Purge removes whatever was staged under an id.
func Purge(ctx context.Context, t *table.Table, id string) error {
	return t.Store.Purge(ctx, t.Own(folder), id+"-")
}
