package file

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/columns"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

// offsets takes FILE=0 and FILE=end, where FILE is a whole path or the end of exactly one.
func offsets(ctx context.Context, env *source.Env, stored source.Positions, given map[string]string) (source.Positions, error) {
	s, err := newSource(env)
	if err != nil {
		return nil, err
	} else if s.path == standardInput {
		return nil, abi.Errorf(abi.InvalidConfig, "standard input has no offsets; each run loads all of it")
	} else if err := s.list(ctx); err != nil {
		return nil, err
	}
	parts, gone, err := s.place(ctx, s.files, stored)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, p := range parts {
		known[p.Label()] = true
	}
	for _, at := range gone {
		known[at.Path] = true
	}
	changes := source.Positions{}
	for file, offset := range given {
		labels := slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(label string) bool {
			return label != filepath.Clean(file) && !strings.HasSuffix(label, "/"+filepath.Clean(file))
		})
		if len(labels) == 0 {
			return nil, abi.Errorf(abi.InvalidConfig, "offset %q: that is none of the files that %s matches or has matched", file, s.path)
		} else if len(labels) > 1 {
			return nil, abi.Errorf(abi.InvalidConfig, "offset %q: it could be %s or %s; give the whole path", file, labels[0], labels[1])
		}
		for name, at := range gone {
			if at.Path == labels[0] {
				changes[name] = ""
			}
		}
		switch i := slices.IndexFunc(parts, func(p part) bool { return p.Label() == labels[0] }); {
		case offset != "0" && (offset != "end" || i < 0):
			return nil, abi.Errorf(abi.InvalidConfig, "offset %q: give 0 to load the file again or, if it exists, end to take it as loaded, not %.40q", file, offset)
		case offset == "end":
			if changes[parts[i].name], err = s.endOf(ctx, parts[i]); err != nil {
				return nil, err
			}
		case i >= 0:
			changes[parts[i].name] = ""
		}
	}
	return changes, nil
}

// endOf returns the position after a file's last whole record.
func (s *fileSource) endOf(ctx context.Context, p part) (string, error) {
	var expected []batch.Field
	if expected = s.declared; expected == nil && s.env.Earlier != nil {
		expected = s.env.Earlier.Columns
	}
	at := position{Path: p.Label(), Consumed: p.Size, Styles: p.at.Styles, Stamp: p.Stamp, Done: true}
	in, err := s.openInput(ctx, part{File: p.File}, &expectation{base: columns.New(expected, nil)})
	if err != nil {
		return "", err
	}
	defer in.close()
	r, err := in.next()
	if err == nil {
		err = in.each(ctx, r, func(*record.Record) error { return nil })
		at.Position, at.Layout = in.Position(), in.layout
	}
	if !ended(err) {
		return "", in.explain(err)
	}
	return at.encode(), nil
}
