package stage

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
	"github.com/sinkhost/sinkhost/sdk"
)

// mostOpen bounds the memory of encoders and uploads.
const mostOpen = 32

// fileSet is the Parquet files of a stage.
type fileSet struct {
	plan  *Plan
	place *Place
	all   []manifest.File
	// open has the one that was written to last at its end.
	open []*openFile
}

type openFile struct {
	// number is its position in all. part is the key of its partition.
	number  int
	part    string
	output  store.Writer
	encoder *sdk.Encoder
}

var (
	names           = map[manifest.Content]string{manifest.Data: dataName, manifest.PositionDeletes: positionsName, manifest.EqualityDeletes: keysName}
	positionsSchema = &batch.Schema{Columns: []batch.Field{batch.Col("file_path", batch.Varchar), batch.Col("pos", batch.Int64)}}
)

// The reserved ids of the columns of position deletes.
const (
	pathID     = 2147483546
	positionID = 2147483545
)

// write adds the rows to a file of that content and partition, and returns where the first went.
func (s *fileSet) write(ctx context.Context, content manifest.Content, part string, values [][]byte, rows *batch.Batch) (keyindex.Position, error) {
	var f *openFile
	var err error
	if at := slices.IndexFunc(s.open, func(f *openFile) bool { return f.part == part && s.all[f.number].Content == content }); at >= 0 {
		f = s.open[at]
		s.open = append(slices.Delete(s.open, at, at+1), f)
	} else if f, err = s.create(ctx, content, part, values); err != nil {
		return keyindex.Nowhere, err
	}
	file := &s.all[f.number]
	first := keyindex.Position{File: uint32(f.number), Row: uint32(file.Rows)}
	if _, err := f.encoder.Encode(rows, 0, rows.Len()); err != nil {
		return first, disk.Classify(err)
	}
	if file.Rows += int64(rows.Len()); content != manifest.PositionDeletes && f.encoder.Size() >= s.plan.targetSize || file.Rows > math.MaxInt32 {
		err = s.finish(ctx, len(s.open)-1)
	}
	return first, err
}

func (s *fileSet) create(ctx context.Context, content manifest.Content, part string, values [][]byte) (f *openFile, err error) {
	if len(s.all) == 0 {
		err = s.place.open(ctx)
	} else if len(s.open) == mostOpen {
		err = s.finish(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	file := manifest.File{Content: content, Partition: values, Path: s.place.at(names[content] + strconv.Itoa(len(s.all)) + ".parquet")}
	schema, layout := s.plan.schema, s.plan.data
	switch content {
	case manifest.EqualityDeletes:
		layout = s.plan.keys
		for _, k := range s.plan.key {
			file.Key = append(file.Key, k.id)
		}
	case manifest.PositionDeletes:
		schema, layout = positionsSchema, s.plan.keys
		layout.Columns = []abi.ParquetField{{Name: "file_path", ID: pathID, Required: true}, {Name: "pos", ID: positionID, Required: true}}
	}
	f = &openFile{number: len(s.all), part: part}
	if f.output, err = s.place.files.Create(ctx, file.Path); err != nil {
		return nil, err
	}
	if f.encoder, err = sdk.NewParquetEncoder(f.output.Output(), schema, layout, 0); err != nil {
		return nil, errors.Join(disk.Classify(err), f.output.Close())
	}
	s.all, s.open = append(s.all, file), append(s.open, f)
	return f, nil
}

// finish ends the file at a position of s.open.
func (s *fileSet) finish(ctx context.Context, at int) error {
	f := s.open[at]
	s.open = slices.Delete(s.open, at, at+1)
	defer f.close()
	written, err := f.encoder.Finish(nil)
	if err != nil {
		return disk.Classify(err)
	}
	file := &s.all[f.number]
	if written.Rows != file.Rows {
		return abi.Errorf(abi.Fatal, "%s has %d rows of the %d that were written", file.Path, written.Rows, file.Rows)
	}
	file.Size, file.Splits = written.Size, written.RowGroups
	s.plan.metrics.Fill(file, written.Columns)
	return f.output.Finish(ctx)
}

func (s *fileSet) finishAll(ctx context.Context) error {
	for len(s.open) > 0 {
		if err := s.finish(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

func (f *openFile) close() {
	_ = f.encoder.Close() // after Finish neither has anything to lose, and before it the file is given up
	_ = f.output.Close()
}

func (s *fileSet) close() {
	for _, f := range s.open {
		f.close()
	}
	s.open = nil
}
