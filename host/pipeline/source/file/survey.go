package file

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/columns"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// finding is what the unread records say about a column.
type finding struct {
	present bool
	// kind holds the values that have one reading, and unsure those that have two.
	kind, unsure batch.Kind
	// note says why a column is text that nearly had another type.
	note string
}

// surveyor looks at what is unread: at all of it to infer, and otherwise only at the names.
type surveyor struct {
	s *fileSource
	expectation
	index    *columns.Index
	findings []finding
	files    map[string]surveyed
	// firstOf has a file with rows of each format, by whether that is JSON.
	firstOf map[bool]string
	// fault is that of the first record that can be no row.
	fault error
	// loose says that a name was matched by its fold, and stale that a column added later may claim it.
	loose, stale bool
	json         *jsonrow.Inference
}

func (s *fileSource) survey(ctx context.Context, parts []part, stored source.Positions) (*table, error) {
	e, err := s.expect(ctx, stored)
	if err != nil {
		return nil, err
	}
	v := &surveyor{s: s, expectation: e, index: e.base.With(e.base.Fields), stale: true}
	for v.stale {
		v.stale, v.loose, v.json = false, false, jsonrow.NewInference(nil)
		v.findings, v.files, v.firstOf = make([]finding, len(v.index.Fields)), map[string]surveyed{}, map[bool]string{}
		for _, p := range parts {
			if err := v.look(ctx, p); err != nil {
				return nil, err
			}
		}
	}
	t := v.conclude()
	switch {
	case len(t.Fields) == 0 && v.fault != nil:
		return nil, v.fault
	case len(t.Fields) == 0 && len(v.firstOf) > 0:
		return nil, abi.Errorf(abi.BadData, "%s has rows, and none of them has a column to load", v.firstOf[true]+v.firstOf[false])
	case len(t.Fields) > 0 && e.origin == inferred && stored[inferredName] == "" && !s.env.Check:
		return t, s.env.Store.Initialize(ctx, source.Positions{inferredName: fingerprint(t.Fields)})
	}
	return t, nil
}

func (v *surveyor) look(ctx context.Context, p part) error {
	in, err := v.s.openInput(ctx, p, &v.expectation)
	if err != nil {
		return err
	}
	defer in.close()
	r, err := in.next()
	if ended(err) {
		if p.at.Layout == nil && v.s.watch == 0 {
			v.s.warn("a file has no rows", "file", in.where())
		}
		return nil
	} else if err != nil {
		return in.explain(err)
	}
	if v.firstOf[in.layout.JSON] == "" {
		v.firstOf[in.layout.JSON] = in.where()
	}
	if len(v.firstOf) > 1 && v.origin == inferred {
		return source.Bad("path", `%s is JSON and %s is not; give a glob that matches one kind, or set source property "columns"`, v.firstOf[true], v.firstOf[false])
	}
	result := surveyed{end: math.MaxInt64, styles: map[string]cell.Style{}}
	if in.layout.JSON && v.origin != declared {
		err = v.lookAtJSON(ctx, in, r)
		result.end = in.Offset()
	} else if !in.layout.JSON {
		matched := v.match(in.names)
		if err = v.s.checkHeader(in, &v.expectation, v.index, matched); err == nil && v.origin == inferred {
			err = v.lookAtCSV(ctx, in, r, matched, result.styles)
			result.end = in.Offset()
		}
	}
	if v.files[p.name] = result; err != nil && !ended(err) {
		return in.explain(err)
	}
	return nil
}

// match finds the columns of names, and adds those that are missing if columns are inferred.
func (v *surveyor) match(names []string) []int {
	matched := v.index.Match(names)
	for n, i := range matched {
		if i == columns.Unknown && v.origin == inferred && len(v.findings) < record.MaxCells {
			i, matched[n] = len(v.findings), len(v.findings)
			v.stale = v.index.Add(batch.Col(v.nameFor(names[n], names), 0)) && v.loose || v.stale
			v.findings = append(v.findings, finding{})
		}
		if i >= 0 {
			v.findings[i].present, v.loose = true, v.loose || v.index.Fields[i].Name != names[n]
		}
	}
	return matched
}

// nameFor spells a new column as the sink's key or the target has it.
func (v *surveyor) nameFor(name string, beside []string) string {
	for _, other := range slices.Concat(v.s.env.Sink.Key, v.target.Names()) {
		if columns.Fold(other) == columns.Fold(name) && !slices.Contains(beside, other) && !slices.Contains(v.index.Names(), other) {
			return other
		}
	}
	return name
}

// each calls visit for r and the records after it that can be rows, and returns what ended them.
func (in *input) each(ctx context.Context, r *record.Record, visit func(*record.Record) error) (err error) {
	for n := 0; err == nil; n++ {
		if n%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		} else if err = visit(r); err == nil {
			r, err = in.next()
		}
	}
	return err
}

func (v *surveyor) lookAtCSV(ctx context.Context, in *input, first *record.Record, matched []int, styles map[string]cell.Style) error {
	evidence := make([]cell.Evidence, len(matched))
	for n, i := range matched {
		if i >= 0 {
			evidence[n] = cell.NewEvidence(&in.rules, in.at.Styles[v.index.Fields[i].Name])
		}
	}
	err := in.each(ctx, first, func(r *record.Record) error {
		for n, i := range matched {
			if r.Fault != nil || i < 0 {
				continue
			}
			c := r.Cells[n]
			if !in.null(c) && (len(c.Text) > 0 || !in.layout.AllQuoted) && evidence[n].Add(c.Text) && v.findings[i].note == "" {
				v.findings[i].note = fmt.Sprintf("%s line %d has %.60q", in.where(), r.Line, c.Text)
			}
		}
		return nil
	})
	for n, i := range matched {
		if i < 0 {
			continue
		}
		kind, style, property := evidence[n].Verdict()
		f := &v.findings[i]
		if styles[v.index.Fields[i].Name] = style; property != "" {
			f.note = fmt.Sprintf("its values in %s can be read in two ways; set source property %s", in.where(), property)
		}
		if property != "" && kind != batch.Varchar {
			f.unsure = cell.Join(f.unsure, kind)
		} else {
			f.kind = cell.Join(f.kind, kind)
		}
	}
	return err
}

// lookAtJSON gives the inference each value under its column's number, since the matching is done here.
func (v *surveyor) lookAtJSON(ctx context.Context, in *input, first *record.Record) error {
	var matched []int
	var numbers [][]byte
	var members []jsonrow.Member
	return in.each(ctx, first, func(r *record.Record) error {
		if r.Fault != nil {
			if v.fault == nil {
				v.fault = abi.Errorf(abi.BadData, "%s line %d: %w", in.where(), r.Line, r.Fault)
			}
			return nil
		} else if in.renamed {
			matched, in.renamed = v.match(in.names), false
			if n := slices.Index(matched, columns.Unknown); n >= 0 && v.origin == inferred {
				return errors.New("the objects have more than " + strconv.Itoa(record.MaxCells) + " different fields, which is the limit of columns")
			} else if n >= 0 {
				return abi.Errorf(abi.TargetMismatch, "%s line %d: %w", in.where(), r.Line, v.unknown(in.names[n]))
			}
			for len(numbers) < len(v.findings) {
				numbers = append(numbers, []byte(strconv.Itoa(len(numbers))))
			}
		}
		members = members[:0]
		for n, i := range matched {
			if i >= 0 && v.origin == inferred && !in.null(r.Cells[n]) {
				members = append(members, jsonrow.Member{Name: numbers[i], Value: r.Cells[n].Text})
			}
		}
		return v.json.AddMembers(members)
	})
}
