package stage

import (
	"context"
	"errors"
	"maps"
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

const (
	// mostOpen bounds the memory of encoders and uploads, and mostFiles that of the files' statistics.
	mostOpen  = 4
	mostFiles = 20_000
)

// fileSet is the data files and the equality deletes of a stage.
type fileSet struct {
	plan  *Plan
	place *Place
	all   []manifest.File
	// current has the files that take rows, and encoding counts the open ones. The rows of the others are in
	// the backlog until the stage ends, and waiting has their numbers.
	current  map[destination]*growing
	encoding int
	backlog  backlog
	waiting  []int
}

// destination has the key of a partition.
type destination struct {
	content manifest.Content
	part    string
}

type growing struct {
	// number is its position in all.
	number int
	// output is nil if the rows wait, and size is then theirs.
	output *output
	size   int64
}

func newFileSet(plan *Plan, place *Place) *fileSet {
	return &fileSet{plan: plan, place: place, current: map[destination]*growing{}, backlog: backlog{spill: place.scratch(rowsRunName)}}
}

// write adds the rows to a file of that content and partition, and returns where the first went.
func (s *fileSet) write(ctx context.Context, to destination, values [][]byte, rows *batch.Batch) (first keyindex.Position, err error) {
	f := s.current[to]
	if f == nil {
		if f, err = s.start(ctx, to.content, values); err != nil {
			return first, err
		}
		s.current[to] = f
	}
	file := &s.all[f.number]
	first = keyindex.Position{File: uint32(f.number), Row: uint32(file.Rows)}
	if file.Rows += int64(rows.Len()); f.output == nil {
		err, f.size = s.backlog.add(ctx, f.number, rows), f.size+int64(rows.Size())
	} else {
		err, f.size = f.output.encode(rows), f.output.encoder.Size()
	}
	if err == nil && (f.size >= s.plan.targetSize || file.Rows > math.MaxInt32) {
		err = s.end(ctx, to)
	}
	return first, err
}

func (s *fileSet) start(ctx context.Context, content manifest.Content, values [][]byte) (f *growing, err error) {
	if len(s.all) == mostFiles {
		return nil, abi.Errorf(abi.Exhausted, "one writer's epoch would make more than %d files; give the table fewer partitions, or commit more often", mostFiles)
	} else if len(s.all) == 0 {
		if err := s.place.open(ctx); err != nil {
			return nil, err
		}
	}
	f = &growing{number: len(s.all)}
	file, name := manifest.File{Content: content, Partition: values}, dataName
	if content == manifest.EqualityDeletes {
		name = keysName
		for _, k := range s.plan.key {
			file.Key = append(file.Key, k.id)
		}
	}
	file.Path = s.place.at(name + strconv.Itoa(f.number) + ".parquet")
	if s.all = append(s.all, file); s.encoding == mostOpen {
		s.waiting = append(s.waiting, f.number)
		return f, nil
	}
	s.encoding++
	f.output, err = s.open(ctx, &file)
	return f, err
}

func (s *fileSet) open(ctx context.Context, file *manifest.File) (*output, error) {
	layout := s.plan.data
	if file.Content == manifest.EqualityDeletes {
		layout = s.plan.keys
	}
	return s.place.create(ctx, file.Path, s.plan.schema, layout)
}

// end has the destination's next rows go to another file.
func (s *fileSet) end(ctx context.Context, at destination) error {
	f := s.current[at]
	if delete(s.current, at); f.output == nil {
		return nil
	}
	s.encoding--
	return s.finish(ctx, f.output, &s.all[f.number])
}

func (s *fileSet) finish(ctx context.Context, o *output, file *manifest.File) error {
	statistics, err := o.finish(ctx, file)
	s.plan.metrics.Fill(file, statistics)
	return err
}

func (s *fileSet) finishAll(ctx context.Context) error {
	for _, at := range slices.Collect(maps.Keys(s.current)) {
		if err := s.end(ctx, at); err != nil {
			return err
		}
	}
	waited, err := s.backlog.replay(ctx)
	if err != nil {
		return err
	}
	for _, number := range s.waiting {
		if err := s.catchUp(ctx, number, waited); err != nil {
			return err
		}
	}
	return s.backlog.spill.remove(ctx)
}

func (s *fileSet) catchUp(ctx context.Context, number int, waited *replay) error {
	o, err := s.open(ctx, &s.all[number])
	if err != nil {
		return err
	}
	defer o.close()
	rows := batch.New(s.plan.schema)
	err = waited.each(number, func(laidOut []byte) error {
		if err := rows.Load(laidOut); err != nil {
			return err
		}
		return o.encode(rows)
	})
	if err != nil {
		return err
	}
	return s.finish(ctx, o, &s.all[number])
}

func (s *fileSet) close() {
	s.backlog.spill.close()
	for _, f := range s.current {
		if f.output != nil {
			f.output.close()
		}
	}
}

// output is a Parquet file that is being written.
type output struct {
	file    store.Writer
	encoder *sdk.Encoder
}

func (p *Place) create(ctx context.Context, path string, schema *batch.Schema, layout abi.Parquet) (*output, error) {
	file, err := p.files.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	encoder, err := sdk.NewParquetEncoder(file.Output(), schema, layout, 0)
	if err != nil {
		return nil, errors.Join(disk.Classify(err), file.Close())
	}
	return &output{file, encoder}, nil
}

func (o *output) encode(rows *batch.Batch) error {
	_, err := o.encoder.Encode(rows, 0, rows.Len())
	return disk.Classify(err)
}

// finish makes the file durable, and completes a description that has its rows.
func (o *output) finish(ctx context.Context, file *manifest.File) ([]abi.Statistics, error) {
	defer o.close()
	written, err := o.encoder.Finish(nil)
	if err != nil {
		return nil, disk.Classify(err)
	} else if written.Rows != file.Rows {
		return nil, abi.Errorf(abi.Fatal, "%s has %d rows of the %d that were written", file.Path, written.Rows, file.Rows)
	}
	file.Size, file.Splits = written.Size, written.RowGroups
	return written.Columns, o.file.Finish(ctx)
}

func (o *output) close() {
	_ = o.encoder.Close() // after Finish neither has anything to lose, and before it the file is given up
	_ = o.file.Close()
}
