package stage

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/sdk"
)

// Reconcile takes the stages of one snapshot, whose equality deletes cannot reach each other's rows. Where
// several end with a row of one key, it adds position deletes for all but the last.
//
// It reads the keys back from the files. The writers' indexes could not tell, since each hashes with its own secret.
func Reconcile(ctx context.Context, stages []*Staged, indexKeys int) error {
	stages = slices.DeleteFunc(slices.Clone(stages), func(s *Staged) bool { return s.Key == nil || !s.HasRows() })
	if len(stages) < 2 {
		return nil
	}
	// An earlier attempt's files may yet be committed, so this one's have other names.
	tag := rand.Text()[:12] + "-"
	r := &reconciler{index: keyindex.New(indexKeys)}
	runs, replaced := stages[0].place.scratch(keysRunName+tag), obsolete{}
	defer runs.close()
	r.index.Begin(runs, replaced.add)
	for _, s := range stages {
		if err := r.follow(ctx, s); err != nil {
			return err
		}
	}
	if err := r.index.Finish(ctx); err != nil {
		return err
	}
	for _, n := range slices.Sorted(maps.Keys(replaced)) {
		if err := r.files[n].stage.deleteRows(ctx, r.files[n].number, *replaced[n], tag); err != nil {
			return err
		}
	}
	return runs.remove(ctx)
}

type reconciler struct {
	index *keyindex.Index
	// files has the data files that the index knows, by their number there.
	files []stagedFile
}

type stagedFile struct {
	stage  *Staged
	number int
}

// follow indexes the rows that a stage has not replaced itself.
func (r *reconciler) follow(ctx context.Context, s *Staged) error {
	deleted, err := s.deleted(ctx)
	if err != nil {
		return err
	}
	// Keys of other columns, as of a writer that was opened with another, are never equal. Columns go by
	// their ids, since the table's order may have changed between two writers.
	var key []byte
	columns := slices.Clone(s.Key)
	if at := slices.IndexFunc(s.Files, func(f manifest.File) bool { return f.Key != nil }); at >= 0 {
		ids := slices.Sorted(slices.Values(s.Files[at].Key))
		for i, id := range ids {
			columns[i] = s.Key[slices.Index(s.Files[at].Key, id)]
		}
		key = fmt.Append(nil, ids)
	}
	prefix := len(key)
	for number, file := range s.Files {
		if file.Content != manifest.Data {
			continue
		}
		at, gone := keyindex.Position{File: uint32(len(r.files))}, deleted[file.Path]
		r.files = append(r.files, stagedFile{s, number})
		err := s.read(ctx, &file, &batch.Schema{Columns: columns}, func(row batch.Row) (err error) {
			if !gone.Has(int(at.Row)) {
				key = key[:prefix]
				for column := range s.Key {
					key = row.Batch.Column(column).AppendKey(key, row.Index)
				}
				err = r.index.Put(ctx, key, at)
			}
			at.Row++
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleted returns the stage's position deletes, by the path of their data file.
func (s *Staged) deleted(ctx context.Context) (map[string]rowset.Set, error) {
	deleted := map[string]rowset.Set{}
	for _, file := range s.Files {
		if file.Content != manifest.PositionDeletes || len(file.Lower) != 1 {
			continue
		}
		path := string(file.Lower[0].Value)
		rows := deleted[path]
		err := s.read(ctx, &file, &batch.Schema{Columns: positionsSchema.Columns[1:]}, func(row batch.Row) error {
			rows.Add(int(uint32(row.Int64(0))))
			return nil
		})
		if deleted[path] = rows; err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

func (s *Staged) read(ctx context.Context, file *manifest.File, schema *batch.Schema, take func(batch.Row) error) error {
	source, err := s.place.files.Open(ctx, file.Path)
	if err != nil {
		return err
	}
	defer source.Close()
	reader, err := sdk.NewParquetReader(source, source.Size(), schema)
	if err != nil {
		return unreadable(file, err)
	}
	defer reader.Close()
	for {
		rows, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // a failure that wraps it is not the end of the rows
			return nil
		} else if err != nil {
			return unreadable(file, err)
		}
		for row := range rows.Rows {
			if err := take(row); err != nil {
				return err
			}
		}
	}
}

// unreadable keeps a damaged file from passing for a bad row, for which the host may roll the commit back.
func unreadable(file *manifest.File, err error) error {
	kind := abi.KindOf(err)
	if kind == abi.BadData || kind == abi.TargetMismatch {
		kind = abi.Fatal
	}
	return abi.Errorf(kind, "cannot read the staged file %s: %w", file.Path, err)
}
