package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/cell"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/layout"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/listing"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/record"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

const startOver = "start over with `sinkhost run --reset` or `sinkhost pipeline reset NAME`"

// errReplaced says that a path no longer leads to the file that was listed.
var errReplaced = errors.New("a file was moved while it was being opened")

// input is a file that is open at its position. It yields CSV and JSON alike as cells with names.
type input struct {
	part
	*record.Reader
	s      *fileSource
	file   source.File
	memory quota.Hold
	// layout is nil if the file has no record, and end then says why.
	layout *layout.Layout
	end    error
	rules  cell.Rules
	// exact says that the fs connector wrote the file.
	exact bool

	// names go with the cells of the last record. Renamed says that they differ from those before.
	names   []string
	renamed bool
	// needed counts the cells up to the last name, and nameless says that some before it have none.
	needed   int
	nameless bool
	splitter jsonrow.Splitter
	// skipped counts the empty rows that had delimiters.
	skipped int
}

// openInput checks the part that was read, and finds the layout and the names. Expected has the columns
// that are known beforehand; without it, the names are not needed.
func (s *fileSource) openInput(ctx context.Context, p part, expected *expectation) (*input, error) {
	in := &input{part: p, s: s, memory: s.env.Account.Hold(quota.Memory), rules: s.rules, exact: writtenByFS.MatchString(p.Path)}
	err := in.start(ctx, expected)
	if errors.Is(err, record.ErrUnfinished) || errors.Is(err, io.EOF) {
		in.layout, in.end = nil, err
	} else if err != nil {
		in.close()
		return nil, in.explain(err)
	}
	return in, nil
}

func (in *input) start(ctx context.Context, expected *expectation) error {
	bytesOf, err := in.openFile()
	if err != nil {
		return err
	}
	in.Reader, err = record.NewReader(bytesOf, in.Size, record.Options{
		Encoding: in.s.encoding,
		Final:    func() bool { return in.s.settled(in.Stamp) && in.size() == in.Size },
		// A record is held as it was read, without its quotes, and as a row.
		Reserve: func(size int) error { return in.memory.Set(ctx, 3*int64(size)) },
	})
	if err != nil {
		return err
	}
	var head []byte
	from := in.at.Position
	if in.at.Layout != nil {
		// These two properties may be what mends the record at the position.
		in.layout = new(*in.at.Layout)
		in.layout.Quote, in.layout.Delimiter = in.s.hints.Quote, cmp.Or(in.s.hints.Delimiter, in.layout.Delimiter)
		head, _, err = in.Head(in.layout.Body)
	} else if head, err = in.detect(expected); err == nil {
		from = record.Position{Offset: int64(in.layout.Body), Lines: in.layout.Above}
	}
	if err != nil {
		return err
	} else if err := in.Resume(ctx, from, in.s.bookmark(in.name)); err != nil || in.layout.JSON || expected == nil {
		return err
	}
	in.Use(in.layout.Dialect)
	if in.rules.Base64 = in.exact; in.exact || in.layout.Delimiter == "," {
		in.rules.Usual = cell.Point
	} else if in.layout.Delimiter == ";" {
		in.rules.Usual = cell.Comma
	}
	return in.readNames(head, expected.positional)
}

func (in *input) openFile() (_ io.ReaderAt, err error) {
	if in.s.spool != nil {
		return in.s.spool.file, nil
	}
	if in.file, err = in.s.env.OpenFile(in.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, errReplaced
	} else if err != nil {
		return nil, err
	}
	info, err := in.file.Stat()
	if err != nil {
		return nil, err
	}
	// Some network file systems make up an inode at each look.
	if now := listing.StampOf(info); !info.Mode().IsRegular() || now.Size < in.Size || now.Inode != in.Inode && now.Modified != in.Modified {
		return nil, errReplaced
	}
	return in.file, nil
}

// size returns the file's size by now.
func (in *input) size() int64 {
	if in.file != nil {
		if info, err := in.file.Stat(); err == nil {
			return info.Size()
		}
	}
	return in.Size
}

func (in *input) close() {
	if in.memory.Release(); in.file != nil {
		_ = in.file.Close()
	}
}

func (in *input) detect(expected *expectation) (head []byte, err error) {
	hints, whole := in.s.hints, false
	byEnding, _ := formatOf(in.Path)
	hints.Format, hints.Known = cmp.Or(hints.Format, byEnding), expected.known
	if in.exact {
		hints.Skip = max(hints.Skip, 0)
	}
	for size := 64 << 10; size <= record.MaxSize && !whole && record.CountBreaks(head) < hints.Skip+20; size *= 16 {
		if head, whole, err = in.Head(size); err != nil {
			return nil, err
		}
	}
	final := whole && in.s.settled(in.Stamp) && in.size() == in.Size
	switch in.layout, err = layout.Detect(head, final, hints); {
	case err != nil || in.layout != nil:
		return head, err
	case final:
		return nil, io.EOF
	case whole:
		return nil, record.ErrUnfinished
	}
	return nil, fmt.Errorf("no header is found in its first %d records or %d MiB; look for a quote that never closes", layout.SampleSize, record.MaxSize>>20)
}

func (in *input) readNames(head []byte, positional []string) error {
	l := in.layout
	in.renamed = true
	if l.Header == l.Body {
		for in.names = positional; positional == nil && len(in.names) < l.Width; {
			in.names = append(in.names, fmt.Sprint("column_", len(in.names)+1))
		}
		in.needed = len(in.names)
		return nil
	}
	sample := record.Sample(head[:l.Body], l.Header, true, l.Dialect, 1)
	if len(sample) == 0 {
		return record.ErrChanged
	}
	header := &sample[0].Record
	if err := in.Decode(header); err != nil {
		return err
	} else if header.Fault != nil {
		return fmt.Errorf("the header, line %d: %w", header.Line, header.Fault)
	}
	seen := map[string]bool{}
	for i, c := range header.Cells {
		name := strings.TrimSpace(string(c.Text))
		if i == 0 && l.Indexed {
			name = "column_1"
		}
		if seen[name] || strings.ContainsRune(name, 0) {
			return fmt.Errorf(`the header, line %d, has the name %.60q twice or with a zero byte; rename it, or set source property "skip_rows" if this is no header`, header.Line, name)
		} else if in.names = append(in.names, name); name != "" {
			seen[name], in.needed = true, i+1
		}
	}
	in.nameless = slices.Contains(in.names[:in.needed], "")
	return nil
}

// explain puts the file before an error, and gives it a kind.
func (in *input) explain(err error) error {
	_, explained := errors.AsType[*abi.Error](err)
	failure, system := errors.AsType[*fs.PathError](err)
	switch {
	case explained || errors.Is(err, errReplaced) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, record.ErrChanged) || errors.Is(err, record.ErrShorter) || errors.Is(err, record.ErrContinued):
		return abi.Errorf(abi.BadData, "%s: %w. Put it back as it was, or %s, or use reset-offsets with %[1]s=0 to load all of this file again or %[1]s=end to take it as loaded; "+
			"the rows that were loaded stay in the target", in.Label(), err, startOver)
	case system && errors.Is(err, fs.ErrPermission):
		return abi.Errorf(abi.InvalidConfig, "%w", failure)
	case system:
		return abi.Errorf(abi.Retryable, "%w", failure)
	}
	return abi.Errorf(abi.BadData, "%s: %w", in.where(), err)
}

func (in *input) where() string {
	if in.Path == standardInput {
		return "standard input"
	}
	return in.Label()
}
