package stage

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	// backlogSize is the memory for rows that wait, and later for reading them back.
	backlogSize = 32 << 20
	// pieceHeader has the number of a piece's file and its size. It keeps the piece at a multiple of 8.
	pieceHeader = 8
)

// backlog holds the rows of files that cannot be open yet, and hands them back file by file. It is an
// external sort, so an epoch makes one file for each partition however its rows are mixed.
type backlog struct {
	spill *scratch
	// held has pieces, each a header and a laid-out batch, and starts their positions.
	held   []byte
	starts []uint32
	// sizes has that of each run.
	sizes []int64
}

var le = binary.LittleEndian

func (b *backlog) add(ctx context.Context, file int, rows *batch.Batch) error {
	size := (rows.Size() + 7) &^ 7
	if len(b.held) > 0 && len(b.held)+pieceHeader+size > backlogSize {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	// Growing step by step would leave several times the size as garbage.
	if need := len(b.held) + pieceHeader + size; need > cap(b.held) && need > backlogSize/16 {
		b.held = append(make([]byte, 0, max(need, backlogSize)), b.held...)
		debug.SetGCPercent(25) // or as much again could be garbage, and a guest's memory never shrinks
	}
	b.starts = append(b.starts, uint32(len(b.held)))
	b.held = le.AppendUint32(le.AppendUint32(b.held, uint32(file)), uint32(size))
	b.held = append(rows.AppendTo(b.held), make([]byte, size-rows.Size())...)
	return nil
}

func (b *backlog) sort() {
	slices.SortFunc(b.starts, func(x, y uint32) int {
		return cmp.Or(cmp.Compare(le.Uint32(b.held[x:]), le.Uint32(b.held[y:])), cmp.Compare(x, y))
	})
}

func (b *backlog) piece(start uint32) []byte {
	return b.held[start:][:pieceHeader+le.Uint32(b.held[start+4:])]
}

func (b *backlog) flush(ctx context.Context) error {
	b.sort()
	err := b.spill.write(ctx, func(w io.Writer) {
		for _, start := range b.starts {
			_, _ = w.Write(b.piece(start))
		}
	})
	b.sizes, b.held, b.starts = append(b.sizes, int64(len(b.held))), b.held[:0], b.starts[:0]
	return err
}

// replay reads a backlog that takes no more rows.
type replay struct {
	*backlog
	runs   []*bufio.Reader
	buffer []byte
}

func (b *backlog) replay(ctx context.Context) (*replay, error) {
	if len(b.sizes) > 0 {
		if err := b.flush(ctx); err != nil {
			return nil, err
		}
		b.held, b.starts = nil, nil
		runtime.GC() // so that the readers get that memory
	}
	b.sort()
	r := &replay{backlog: b}
	for i, size := range b.sizes {
		r.runs = append(r.runs, bufio.NewReaderSize(io.NewSectionReader(runReader{ctx, b.spill, i}, 0, size), backlogSize/len(b.sizes)))
	}
	return r, nil
}

// each calls take with a file's laid-out batches as they were added. All files must be asked for, by rising number.
func (r *replay) each(file int, take func(laidOut []byte) error) error {
	for runs := r.runs; len(runs) > 0; {
		found, err := r.read(runs[0], file)
		if found {
			err = take(r.buffer)
		} else {
			runs = runs[1:]
		}
		if err != nil {
			return err
		}
	}
	for ; len(r.starts) > 0 && int(le.Uint32(r.held[r.starts[0]:])) == file; r.starts = r.starts[1:] {
		if err := take(r.piece(r.starts[0])[pieceHeader:]); err != nil {
			return err
		}
	}
	return nil
}

// read fills the buffer with a run's next batch, if that is one of the file.
func (r *replay) read(run *bufio.Reader, file int) (found bool, err error) {
	header, err := run.Peek(pieceHeader)
	if err == io.EOF { // a failure that wraps it is not the end of the run
		return false, nil
	} else if err != nil || int(le.Uint32(header)) != file {
		return false, err
	}
	size := int(le.Uint32(header[4:]))
	r.buffer = slices.Grow(r.buffer[:0], size)[:size]
	_, _ = run.Discard(pieceHeader) // it was peeked at
	_, err = io.ReadFull(run, r.buffer)
	return err == nil, err
}

type runReader struct {
	ctx   context.Context
	spill *scratch
	run   int
}

func (r runReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.spill.ReadRun(r.ctx, r.run, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
