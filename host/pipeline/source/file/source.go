package file

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/listing"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

type fileSource struct {
	config
	env   *source.Env
	spool *spool
	table *table

	// bookmarks has a *record.Bookmark by the name of a position, and warned the texts that were logged.
	bookmarks, warned sync.Map

	mu     sync.Mutex
	files  []listing.File
	listed time.Time
	// work has the files that the last plan found unfinished.
	work []part
	// reading counts the tasks. The list stays as it is while there are any, or a file that is renamed
	// before its first mark would be given to a second one.
	reading int
}

func newSource(env *source.Env) (*fileSource, error) {
	c, err := configure(env.Properties)
	return &fileSource{config: c, env: env}, err
}

func open(ctx context.Context, env *source.Env, stored source.Positions) (source.Source, error) {
	s, err := newSource(env)
	if err != nil {
		return nil, err
	} else if s.path == standardInput {
		if s.spool, err = spoolOf(ctx, env); err != nil {
			return nil, err
		}
	}
	for {
		err := s.start(ctx, stored)
		if err != nil && !errors.Is(err, errReplaced) {
			return nil, err
		} else if err == nil && (len(s.table.Fields) > 0 || s.watch == 0 || env.Check) {
			return s, nil
		}
		env.Empty()
		if err := quota.Wait(ctx, max(s.watch, 100*time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

// start lists the files and learns the columns from what is unread.
func (s *fileSource) start(ctx context.Context, stored source.Positions) error {
	if err := s.list(ctx); err != nil {
		return err
	} else if len(s.files) == 0 && s.watch == 0 {
		return source.Bad("path", "there is no file at %s; of a folder, the files are read that end in .csv, .tsv, .tab, .json, .jsonl or .ndjson, "+
			`or all with source property "format", except those whose names start with . or _`, s.path)
	}
	parts, gone, err := s.place(ctx, s.files, stored)
	if err != nil {
		return err
	}
	for _, at := range gone {
		if !at.Done || at.Held {
			s.warn("a file was removed before all of it was loaded", "file", at.Path, "lines", at.Lines)
		}
	}
	s.work = slices.DeleteFunc(parts, s.finished)
	s.table, err = s.survey(ctx, s.work, stored)
	return err
}

func (s *fileSource) lister() listing.Lister {
	return listing.Lister{Env: s.env, Path: s.path, Wanted: func(path string) bool {
		_, known := formatOf(path)
		if !known && s.hints.Format == "" {
			s.warn(`passing over a file with an unknown ending; set source property "format" to read it`, "file", path)
		}
		return known || s.hints.Format != ""
	}}
}

func (s *fileSource) list(ctx context.Context) error {
	if s.spool != nil {
		s.files = []listing.File{{Path: standardInput, Stamp: s.spool.stamp}}
		return nil
	}
	files, err := s.lister().List(ctx)
	if _, explained := errors.AsType[*abi.Error](err); err != nil && !explained && ctx.Err() == nil {
		return source.Bad("path", "%w", err)
	} else if err == nil {
		s.files, s.listed = files, time.Now()
	}
	return err
}

// warn logs a message about a file once.
func (s *fileSource) warn(message, key, file string, more ...any) {
	if _, again := s.warned.LoadOrStore(message+file, true); !again {
		s.env.Log.Warn(message, append([]any{key, file}, more...)...)
	}
}

// settled reports whether the end of a file that still has this stamp can be taken as its end.
func (s *fileSource) settled(stamp listing.Stamp) bool {
	return s.watch == 0 || time.Since(time.Unix(0, stamp.Modified)) >= s.settle
}

func (s *fileSource) bookmark(name string) *record.Bookmark {
	mark, _ := s.bookmarks.Load(name)
	bookmark, _ := mark.(*record.Bookmark)
	return bookmark
}

func (s *fileSource) Tables() []source.Table {
	if len(s.table.Fields) == 0 {
		return nil
	}
	return []source.Table{{Schema: s.table.schema, Changes: abi.AppendOnly}}
}

// Plan keeps to the files and sizes that Open found unless it watches, so that a run has an end.
func (s *fileSource) Plan(ctx context.Context, at source.Positions) (source.Plan, error) {
	plan := source.Plan{Refresh: s.watch}
	if s.env.Sink.Keyed {
		plan.Tasks = 1
	}
	if len(s.table.Fields) == 0 {
		return plan, nil
	}
	s.mu.Lock()
	var err error
	if s.watch > 0 && s.reading == 0 && time.Since(s.listed) >= s.watch/2 {
		err = s.list(ctx)
	}
	files := s.files
	s.mu.Unlock()
	if err != nil {
		return plan, err
	}
	parts, _, err := s.place(ctx, files, at)
	if errors.Is(err, errReplaced) {
		return plan, abi.Errorf(abi.Retryable, "%w", err)
	}
	parts = slices.DeleteFunc(parts, s.finished)
	for _, p := range parts {
		plan.Partitions = append(plan.Partitions, p.Label())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work = parts
	return plan, err
}

func (s *fileSource) Read(ctx context.Context, partitions []string, from source.Positions, out source.Output) error {
	s.mu.Lock()
	files := s.files
	s.reading++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reading--
	}()
	mine := map[string]bool{}
	for _, label := range partitions {
		mine[label] = true
	}
	parts, _, err := s.place(ctx, files, from)
	t := newTask(s, out, from[inferredName])
	for _, p := range parts {
		if err == nil && mine[p.Label()] && !s.finished(p) {
			err = t.read(ctx, p)
		}
	}
	if errors.Is(err, errReplaced) {
		if err = out.Mark(source.Positions{}); err == nil {
			err = source.ErrReopen
		}
	}
	return err
}

func (s *fileSource) Progress(_ context.Context, at source.Positions) (progress source.Progress, err error) {
	s.mu.Lock()
	work := s.work
	s.mu.Unlock()
	progress = source.Progress{Unit: source.Bytes, Lag: map[string]int64{}, Ends: s.watch == 0}
	for _, p := range work {
		if at[p.name] != "" {
			if p.at, err = decodePosition(p.name, at[p.name]); err != nil {
				return progress, err
			}
		}
		if progress.Lag[p.Label()] = max(p.Size-p.at.Consumed, 0); s.spool != nil && p.at.Stamp != p.Stamp {
			progress.Lag[p.Label()] = p.Size
		}
	}
	return progress, nil
}

func (s *fileSource) Close() {}
