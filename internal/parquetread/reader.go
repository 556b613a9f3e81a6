// Package parquetread is the Parquet reader behind the ABI's decoder handles. It does no I/O: it says which
// bytes of the file it wants, and turns them into batches.
//
// The file may be a tenant's invention. parquet-go's own reader takes as much memory as a file claims to need,
// so only its metadata types are used here, and every size is passed to a Meter before it is allocated.
package parquetread

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	// tailSize is the guess at how much of a file's end holds its footer.
	tailSize = 64 << 10
	// gapSize is the most that is read and thrown away, to save a request.
	gapSize = 256 << 10
	// batchSize is where a batch ends, after its row.
	batchSize = 1 << 20
)

// Meter is told the memory that a Reader is about to hold, before each short stretch of work. It may refuse.
type Meter func(bytes int64) error

// extent is a run of the file's bytes, which data has once it is that long.
type extent struct {
	abi.Wanted
	data []byte
}

// Reader reads one file. After an error it only repeats that error.
type Reader struct {
	request *abi.Decoder
	meter   Meter
	// held is all the memory, and groupHeld the part of it that belongs to the open row group.
	held, groupHeld int64

	tail   *extent
	wanted []*extent // those of the next row group, or the tail; Feed fills the first that is short

	columns []*part // nil until the footer is read
	leaves  []*leaf
	groups  []format.RowGroup // those not yet begun
	left    int64             // rows in the open row group

	rows *batch.Builder
	// spent is about the size of the batch, and room what has been metered for batches.
	spent, room int64
	laidOut     []byte
	err         error
}

// New returns a reader. The request's schema must be valid.
func New(request *abi.Decoder, meter Meter) (*Reader, error) {
	if request.Format != abi.ParquetFormat {
		return nil, abi.Errorf(abi.InvalidConfig, "there is no decoder of the format %.40q", request.Format)
	} else if request.Size < 12 {
		return nil, damaged("it has %d bytes", request.Size)
	}
	r := &Reader{request: request, meter: meter, rows: batch.NewBuilder(&request.Schema)}
	return r, r.wantTail(min(request.Size, tailSize))
}

func damaged(format string, args ...any) error {
	return abi.Errorf(abi.Fatal, "the Parquet file is damaged: %w", fmt.Errorf(format, args...))
}

// hold asks for n more bytes. No tenant has a terabyte, and the sum cannot overflow.
func (r *Reader) hold(n int64) error {
	if n > 1<<40 {
		return abi.Errorf(abi.Exhausted, "the Parquet file needs %d MiB at once", n>>20)
	}
	r.held += n
	return r.meter(r.held)
}

func (r *Reader) holdForGroup(n int64) error {
	r.groupHeld += n
	return r.hold(n)
}

func (r *Reader) wantTail(size int64) error {
	r.tail = &extent{Wanted: abi.Wanted{Offset: r.request.Size - size, Length: size}}
	r.wanted = []*extent{r.tail}
	return r.hold(size)
}

func (r *Reader) short() *extent {
	for _, e := range r.wanted {
		if int64(len(e.data)) < e.Length {
			return e
		}
	}
	return nil
}

// Feed takes the next of the bytes that Next wanted.
func (r *Reader) Feed(p []byte) error {
	e := r.short()
	if r.err != nil {
		return r.err
	} else if e == nil || int64(len(p)) > e.Length-int64(len(e.data)) {
		return errors.New("the decoder was fed more than it wants")
	}
	if e.data == nil {
		e.data = make([]byte, 0, e.Length)
	}
	e.data = append(e.data, p...)
	return nil
}

// Next returns a laid-out batch, which is valid until the next call, or else the bytes that Feed must get
// first, or at the end of the rows neither.
func (r *Reader) Next() ([]byte, abi.Wanted, error) {
	for r.err == nil {
		switch e := r.short(); {
		case e != nil:
			return nil, abi.Wanted{Offset: e.Offset + int64(len(e.data)), Length: e.Length - int64(len(e.data))}, nil
		case r.columns == nil:
			r.err = r.readFooter()
		case r.left > 0:
			if r.err = r.readRows(); r.err == nil {
				return r.laidOut, abi.Wanted{}, nil
			}
		case len(r.groups) == 0:
			return nil, abi.Wanted{}, nil
		default:
			r.err = r.beginGroup()
		}
	}
	return nil, abi.Wanted{}, r.err
}

func (r *Reader) readFooter() error {
	data := r.tail.data
	size := int64(binary.LittleEndian.Uint32(data[len(data)-8:])) + 8
	switch magic := string(data[len(data)-4:]); {
	case magic == "PARE":
		return abi.Errorf(abi.TargetMismatch, "the Parquet file is encrypted")
	case magic != "PAR1":
		return damaged("it does not end in PAR1")
	case size > r.request.Size:
		return damaged("its footer is longer than it is")
	case size > r.tail.Length:
		return r.wantTail(size)
	}
	var file format.FileMetaData
	if _, err := readThrift(data[r.tail.Length-size:len(data)-8], &file, r.hold); err != nil {
		return err
	}
	root, err := readSchema(file.Schema)
	if err != nil {
		return err
	}
	if err := checkGroups(&file, root); err != nil {
		return err
	}
	r.groups = file.RowGroups
	r.columns, err = r.fields(r.request.Schema.Columns, root)
	if err != nil {
		return abi.Errorf(abi.TargetMismatch, "in the Parquet file, column %w", err)
	}
	return r.hold(int64(len(r.leaves)) * 512)
}

// beginGroup plans which bytes to fetch for the next row group.
func (r *Reader) beginGroup() error {
	group := r.groups[0]
	r.groups, r.left, r.wanted = r.groups[1:], group.NumRows, nil
	r.held, r.groupHeld = r.held-r.groupHeld, 0
	for _, l := range r.leaves {
		chunk := &group.Columns[l.stored.column].MetaData
		start := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 && (chunk.DictionaryPageOffset < start || start == 0) {
			start = chunk.DictionaryPageOffset
		}
		if start < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > r.request.Size-start {
			return damaged("column %q lies outside it", l.stored.Name)
		}
		l.chunk = chunkReader{place: abi.Wanted{Offset: start, Length: chunk.TotalCompressedSize}, codec: chunk.Codec, left: chunk.NumValues}
	}
	byPlace := func(a, b *leaf) int { return cmp.Compare(a.chunk.place.Offset, b.chunk.place.Offset) }
	for _, l := range slices.SortedFunc(slices.Values(r.leaves), byPlace) {
		place := l.chunk.place
		if l.chunk.in = r.tail; place.Offset >= r.tail.Offset || r.left <= 0 {
			continue
		}
		if n := len(r.wanted); n == 0 || place.Offset > r.wanted[n-1].Offset+r.wanted[n-1].Length+gapSize {
			r.wanted = append(r.wanted, &extent{Wanted: abi.Wanted{Offset: place.Offset}})
		}
		e := r.wanted[len(r.wanted)-1]
		more := max(0, place.Offset+place.Length-e.Offset-e.Length)
		if err := r.holdForGroup(more); err != nil {
			return err
		}
		e.Length, l.chunk.in = e.Length+more, e
	}
	return r.hold(0)
}

func (r *Reader) readRows() error {
	r.rows.Truncate(0)
	for r.spent = 0; r.left > 0 && r.spent < batchSize; r.left-- {
		r.rows.AppendOp(batch.Insert)
		for i, n := range r.columns {
			if err := r.read(n, r.rows.Column(i), 0); err != nil {
				return fmt.Errorf("reading column %q: %w", r.request.Schema.Columns[i].Name, err)
			}
		}
	}
	for _, l := range r.leaves {
		if r.left == 0 && !l.chunk.exhausted() {
			return damaged("column %q has more values than its row group has rows", l.stored.Name)
		}
	}
	r.laidOut = r.rows.Batch().AppendTo(r.laidOut[:0])
	return r.hold(0)
}

// spend accounts for bytes that are about to join the batch, which is held twice and grows by doubling.
func (r *Reader) spend(n int64) error {
	if r.spent += n; r.spent <= r.room {
		return nil
	} else if r.spent > batch.MaxSize-batchSize {
		return abi.Errorf(abi.Exhausted, "a row of the Parquet file is larger than a batch may be")
	}
	more := r.spent - r.room + 64<<10
	r.room += more
	return r.hold(3 * more)
}
