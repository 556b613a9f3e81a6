package file

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
)

const (
	// markSize is about how many bytes of rows lie between two marks.
	markSize = 1 << 20
	// slotSize is what a value takes in a batch beside its text. A NULL takes it too.
	slotSize = 4
)

// task reads files one after another.
type task struct {
	s    *fileSource
	out  source.Output
	rows *batch.Builder
	// flagged says that the position inferredName is set.
	flagged bool

	in *input
	// decoder is nil until the file has yielded a record.
	decoder *decoder
	// advanced says that a record of the file has become a row or was rejected.
	advanced, lookedAhead bool
}

func newTask(s *fileSource, out source.Output, flag string) *task {
	return &task{s: s, out: out, rows: batch.NewBuilder(&s.table.schema), flagged: flag != ""}
}

func (t *task) read(ctx context.Context, p part) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	} else if t.in, err = t.s.openInput(ctx, p, &t.s.table.expectation); err != nil {
		return err
	}
	defer t.in.close()
	t.decoder, t.advanced, t.lookedAhead = nil, false, false
	for size := 0; ; {
		r, err := t.in.next()
		if err != nil {
			return t.finish(err)
		}
		if size >= markSize {
			if err := t.mark(t.position()); err != nil {
				return err
			} else if err := ctx.Err(); err != nil {
				return err
			}
			size = 0
		}
		if err := t.take(ctx, r); err != nil {
			return err
		}
		t.advanced, size = true, size+len(r.Raw)+slotSize*len(t.s.table.Fields)
	}
}

// begin checks the header of a file that has rows.
func (t *task) begin() error {
	in, table := t.in, t.s.table
	t.decoder = newDecoder(in, table)
	if in.layout.JSON {
		return nil
	}
	// A column of the target that the rows leave out keeps its value or gets its default, unlike a NULL.
	if t.decoder.match(); t.unforeseen() && (t.decoder.unknown >= 0 || table.origin == fromTarget && len(t.decoder.absent) > 0) {
		return t.reopen()
	} else if err := t.s.checkHeader(in, &table.expectation, table.Index, t.decoder.matched); err != nil {
		return err
	}
	if absent := t.decoder.absent; len(absent) > 0 {
		t.s.warn("a file lacks columns that others have, and its rows get NULL there", "file", in.where(), "column", table.Fields[absent[0]].Name)
	}
	if in.layout.Titles > 0 {
		t.s.warn(`passing over the lines above the header; source property "skip_rows" sets their number`, "file", in.where(), "header_line", in.layout.Above)
	}
	return nil
}

// take makes a row of a record, or rejects it.
func (t *task) take(ctx context.Context, r *record.Record) error {
	if t.decoder == nil {
		if err := t.begin(); err != nil {
			return err
		}
	}
	err := r.Fault
	if err == nil {
		if err = t.decoder.add(t.rows, r); err == nil {
			return nil
		}
	}
	ambiguity, ambiguous := errors.AsType[*cell.Ambiguity](err)
	switch {
	case r.Fault != nil:
	case t.unforeseen() && (t.s.table.origin == inferred || errors.Is(err, errColumns)):
		return t.reopen()
	case ambiguous && ambiguity.Open && !t.lookedAhead:
		if t.lookedAhead, err = true, t.decoder.lookAhead(ctx); err != nil {
			return err
		}
		return t.take(ctx, r)
	case ambiguous:
		return abi.Errorf(abi.BadData, "%s line %d: %w", t.in.where(), r.Line, err)
	case errors.Is(err, errColumns):
		err = t.s.table.unknown(t.in.names[t.decoder.unknown])
	case errors.Is(err, cell.ErrLossy):
		err = fmt.Errorf(`%w; make that column text at the target, or set source property "columns"`, err)
	}
	return t.out.Reject(0, r.Raw, fmt.Errorf("%s line %d: %w", t.in.where(), r.Line, err))
}

// unforeseen reports whether the current record came after the columns were chosen, and could change them.
func (t *task) unforeseen() bool {
	return t.s.table.origin != declared && t.in.Offset() >= t.s.table.files[t.in.name].end
}

func (t *task) reopen() error {
	if err := t.mark(t.position()); err != nil {
		return err
	}
	return source.ErrReopen
}

// position returns the one before the current record.
func (t *task) position() position {
	in := t.in
	at := in.at
	at.Path, at.Stamp, at.Done, at.Held = in.Label(), in.Stamp, false, false
	if t.advanced {
		at.Position, at.Consumed, at.Layout, at.Styles = in.Position(), in.Consumed(), in.layout, t.decoder.styles()
	}
	return at
}

func (t *task) finish(end error) error {
	in := t.in
	size := in.size()
	if !ended(end) {
		return in.explain(end)
	} else if size < in.Size {
		return in.explain(record.ErrShorter)
	}
	at := t.position()
	if at.Done, at.Held = true, errors.Is(end, record.ErrUnfinished) && size == in.Size; !at.Held {
		at.Consumed = in.Size
	}
	if t.advanced && in.Guessed() {
		t.s.warn(`a file is not UTF-8 and was read as Windows-1252; source property "encoding" names another encoding`, "file", in.where())
	}
	if in.skipped > 0 && t.s.emptyRows == "" {
		t.s.warn(`passed over rows of only empty cells; source property "csv.empty_rows" can keep them`, "file", in.where(), "rows", in.skipped)
	}
	return t.mark(at)
}

func (t *task) mark(at position) error {
	if t.rows.Len() > 0 {
		if err := t.out.Emit(0, t.rows.Batch()); err != nil {
			return err
		}
		t.rows.Truncate(0)
	}
	changes := source.Positions{t.in.name: at.encode()}
	if t.flagged && t.s.table.origin == fromTarget {
		changes[inferredName], t.flagged = "", false
	}
	if t.advanced {
		if bookmark := t.in.Bookmark(); bookmark != nil {
			t.s.bookmarks.Store(t.in.name, bookmark)
		}
	}
	return t.out.Mark(changes)
}
