package parquetwrite

import (
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi"
)

// output counts the file's bytes, and can hold back its end.
type output struct {
	w    io.Writer
	size int64
	tail *bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	if o.tail != nil {
		return o.tail.Write(p)
	}
	n, err := o.w.Write(p)
	o.size += int64(n)
	return n, err
}

// Finish ends the file. The library's footer is replaced by one with mended statistics.
func (w *Writer) Finish(metadata map[string]string) (abi.Written, error) {
	if err := w.Flush(); err != nil {
		return abi.Written{}, err
	}
	if err := w.meter(w.buffers() + 4*w.kept); err != nil {
		return abi.Written{}, err
	}
	if w.file == nil {
		w.start()
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		w.file.SetKeyValueMetadata(key, metadata[key])
	}
	written, err := w.end()
	if w.file, w.err = nil, errFinished; err != nil {
		w.err = err
	}
	return written, err
}

func (w *Writer) end() (abi.Written, error) {
	w.out.tail = &bytes.Buffer{}
	err := w.file.Close()
	tail := w.out.tail.Bytes()
	if w.out.tail = nil; err != nil {
		return abi.Written{}, err
	}
	tail = tail[:len(tail)-8-int(binary.LittleEndian.Uint32(tail[len(tail)-8:]))]

	file := w.file.File().Metadata()
	written := abi.Written{Rows: file.NumRows}
	for _, l := range w.leaves {
		written.Columns = append(written.Columns, l.statistics(file.RowGroups))
	}
	for g, group := range file.RowGroups {
		written.RowGroups = append(written.RowGroups, group.FileOffset)
		for i, l := range w.leaves {
			l.mend(&group.Columns[i], g)
		}
	}
	footer, err := thrift.Marshal(&thrift.CompactProtocol{}, file)
	if err != nil {
		return abi.Written{}, err
	}
	_, err = w.out.Write(append(binary.LittleEndian.AppendUint32(append(tail, footer...), uint32(len(footer))), "PAR1"...))
	written.Size = w.out.size
	return written, err
}

func (l *leaf) statistics(groups []format.RowGroup) abi.Statistics {
	s, t := abi.Statistics{ID: l.id, NaNs: l.nans}, l.node.Type()
	for _, group := range groups {
		chunk := &group.Columns[l.column].MetaData
		s.Size, s.Values, s.Nulls = s.Size+chunk.TotalCompressedSize, s.Values+chunk.NumValues, s.Nulls+chunk.Statistics.NullCount
		lower, upper := chunk.Statistics.MinValue, chunk.Statistics.MaxValue
		if chunk.Statistics.NullCount == chunk.NumValues {
			continue
		}
		if s.Lower == nil || t.Compare(t.Kind().Value(lower), t.Kind().Value(s.Lower)) < 0 {
			s.Lower = append([]byte{}, lower...)
		}
		if s.Upper == nil || t.Compare(t.Kind().Value(upper), t.Kind().Value(s.Upper)) > 0 {
			s.Upper = append([]byte{}, upper...)
		}
	}
	if kind := t.Kind(); kind == parquet.Float || kind == parquet.Double {
		if s.Lower, s.Upper = nil, nil; l.least <= l.greatest {
			s.Lower, s.Upper = plainFloat(kind, l.least), plainFloat(kind, l.greatest)
		}
	}
	s.Lower, s.Upper = s.Lower[:min(len(s.Lower), abi.MaxBound)], s.Upper[:min(len(s.Upper), abi.MaxBound)]
	return s
}

func plainFloat(kind parquet.Kind, f float64) []byte {
	if kind == parquet.Float {
		return parquet.FloatValue(float32(f)).Bytes()
	}
	return parquet.DoubleValue(f).Bytes()
}

// mend leaves a chunk only bounds by which any reader may skip it. Readers disagree on where NaN sorts, so
// a chunk with one has none. Long values are left out of the footer.
func (l *leaf) mend(chunk *format.ColumnChunk, rowGroup int) {
	s := &chunk.MetaData.Statistics
	switch kind := l.node.Type().Kind(); {
	case l.withNaN[rowGroup]:
		s.MinValue, s.MaxValue, chunk.ColumnIndexOffset, chunk.ColumnIndexLength = nil, nil, 0, 0
	case (kind == parquet.Float || kind == parquet.Double) && s.MinValue != nil:
		isZero := func(bound []byte) bool {
			return l.node.Type().Compare(kind.Value(bound), kind.Value(plainFloat(kind, 0))) == 0
		}
		if isZero(s.MinValue) {
			s.MinValue = plainFloat(kind, math.Copysign(0, -1))
		}
		if isZero(s.MaxValue) {
			s.MaxValue = plainFloat(kind, 0)
		}
	case max(len(s.MinValue), len(s.MaxValue)) > abi.MaxBound:
		s.MinValue, s.MaxValue = nil, nil
	}
	s.Min, s.Max = nil, nil
}
