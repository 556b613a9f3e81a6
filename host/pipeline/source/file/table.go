package file

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/columns"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// origin is where the columns come from.
type origin int

const (
	declared origin = iota
	fromTarget
	inferred
)

// expectation is what is known of the columns before any file is read.
type expectation struct {
	origin origin
	// base has the declared columns, or the target's, or those inferred earlier.
	base *columns.Index
	// target has no columns if the target has none.
	target *columns.Index
	// positional names the cells of files without a header, unless the columns are inferred.
	positional []string
}

// table is the columns of the rows, and what the survey found out on the way to them.
type table struct {
	expectation
	*columns.Index
	schema batch.Schema
	// guessed says of each column that only values stand behind its type.
	guessed []bool
	// files is by the name of a position.
	files map[string]surveyed
}

type surveyed struct {
	// end is the offset up to which the columns were chosen to fit.
	end    int64
	styles map[string]cell.Style
}

func (s *fileSource) expect(ctx context.Context, stored source.Positions) (expectation, error) {
	if s.declared != nil {
		base := columns.New(s.declared, s.ignored)
		return expectation{declared, base, columns.New(nil, nil), base.Names()}, nil
	}
	target, err := s.env.Sink.Describe(ctx)
	if err != nil {
		return expectation{}, err
	} else if target == nil {
		target = &batch.Schema{}
	}
	e, earlier := expectation{origin: inferred, target: columns.New(target.Columns, s.ignored)}, s.env.Earlier
	// A run may have made the target and died before its first commit.
	ours := stored[inferredName] != "" && (earlier != nil || stored[inferredName] == fingerprint(target.Columns))
	if len(target.Columns) > 0 && !ours {
		e.origin, e.base, e.positional = fromTarget, e.target, e.target.Names()
		return e, nil
	} else if earlier == nil {
		earlier = target
	}
	e.base = columns.New(earlier.Columns, slices.DeleteFunc(slices.Clone(s.ignored), func(name string) bool { return name == "*" }))
	return e, nil
}

// fingerprint is the value of the position inferredName.
func fingerprint(fields []batch.Field) string {
	return fmt.Sprintf(`"%.8x"`, sha256.Sum256(fmt.Append(nil, fields)))
}

func (e *expectation) known(name string) bool {
	return e.base.Find(strings.TrimSpace(name)) != columns.Unknown
}

// unknown is the error for a name in a file that no column can take.
func (e *expectation) unknown(name string) error {
	where, remedy := `source property "columns"`, "add it there"
	if e.origin != declared {
		where, remedy = "the target", "add it to the target"
	}
	return fmt.Errorf(`column %.100q is not in %s, whose nearest is %q; rename it, %s, or name it in source property "ignore_columns"`,
		name, where, manifest.Nearest(name, e.base.Names()), remedy)
}

// checkHeader refuses a CSV file whose names do not fit the columns, or leave out one that is needed.
func (s *fileSource) checkHeader(in *input, e *expectation, index *columns.Index, matched []int) (err error) {
	if i := slices.Index(matched, columns.Unknown); i >= 0 {
		err = e.unknown(in.names[i])
	}
	for i, field := range index.Fields {
		if err == nil && e.origin == declared && !slices.Contains(matched, i) {
			err = fmt.Errorf(`column %.100q of source property "columns" is not in the header, whose nearest is %q`, field.Name, manifest.Nearest(field.Name, in.names))
		}
	}
	for _, key := range s.env.Sink.Key {
		if i := index.Find(key); err == nil && !slices.Contains(matched, i) {
			err = fmt.Errorf("column %.100q of the sink's primary_key is not in the header, whose nearest is %q", key, manifest.Nearest(key, in.names))
		}
	}
	if err != nil {
		return abi.Errorf(abi.TargetMismatch, "%s line %d: %w", in.where(), max(in.layout.Above, 1), err)
	}
	return nil
}
