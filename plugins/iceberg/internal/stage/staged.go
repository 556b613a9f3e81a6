package stage

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

const (
	format = 1
	// largestInline is the size of the longest list of files that goes into a stage's metadata.
	largestInline = 32 << 10
)

// Staged is what a writer has staged. Its JSON is the stage's metadata.
type Staged struct {
	Format int `json:"format"`
	// Table is the UUID of the table, and Folder its folder of data at the time.
	Table  string `json:"table"`
	Folder string `json:"folder"`
	// Columns has the ids of those that were written.
	Columns []int `json:"columns"`
	Spec    int   `json:"spec"`
	// Key has the columns that equality deletes compare, as the files name them.
	Key []batch.Field `json:"key,omitempty"`
	// Compression is that of the files.
	Compression string `json:"compression"`
	// KeysPartitioned says that equality deletes have partitions of that spec too. Otherwise they have none.
	KeysPartitioned bool            `json:"keys_partitioned,omitempty"`
	Files           []manifest.File `json:"files,omitempty"`
	// Listed says that the JSON of Files is in a file of the stage.
	Listed bool `json:"listed,omitempty"`

	// Epoch is that of the checkpoint.
	Epoch uint64 `json:"-"`
	place *Place
}

// ID returns that of the stage.
func (s *Staged) ID() string { return s.place.id }

// Empty reports whether the stage adds nothing to the table.
func (s *Staged) Empty() bool { return len(s.Files) == 0 && !s.Listed }

// HasRows reports whether the stage has a data file.
func (s *Staged) HasRows() bool {
	return slices.ContainsFunc(s.Files, func(f manifest.File) bool { return f.Content == manifest.Data })
}

// Metadata returns what Decode reads.
func (s *Staged) Metadata(ctx context.Context) ([]byte, error) {
	if text := table.JSON(s); len(text) <= largestInline || len(s.Files) == 0 {
		return text, nil
	}
	short := *s
	short.Files, short.Listed = nil, true
	return table.JSON(short), s.place.files.Put(ctx, s.place.at(listName), table.JSON(s.Files))
}

// Decode reads a stage's metadata. Its files are known after Fetch.
func Decode(files store.Store, stage abi.Stage) (s *Staged, err error) {
	s = &Staged{Epoch: stage.Epoch}
	if err := json.Unmarshal(stage.Metadata, s); err != nil || s.Format != format {
		return nil, abi.Errorf(abi.Fatal, "the metadata of stage %s is damaged, or not of format %d", stage.ID, format)
	}
	s.place, err = NewPlace(files, s.Folder, stage.ID)
	return s, err
}

// Fetch reads a list of files that was too long for the metadata.
func (s *Staged) Fetch(ctx context.Context) error {
	if !s.Listed || s.Files != nil {
		return nil
	}
	text, err := s.place.files.Get(ctx, s.place.at(listName))
	if errors.Is(err, fs.ErrNotExist) {
		return abi.Errorf(abi.Fatal, "the staged file %s is missing", s.place.at(listName))
	} else if err == nil && (json.Unmarshal(text, &s.Files) != nil || len(s.Files) == 0) {
		return abi.Errorf(abi.Fatal, "the staged file %s is damaged", s.place.at(listName))
	}
	return err
}
