package parquetwrite

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/sinkhost/sinkhost/abi"
)

// maxKeys bounds the library's search among them, which is quadratic.
const maxKeys = 1024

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
	if len(metadata) > maxKeys {
		return abi.Written{}, abi.Errorf(abi.Exhausted, "a Parquet footer may have %d keys of metadata", maxKeys)
	} else if err := w.Flush(); err != nil {
		return abi.Written{}, err
	}
	if err := w.meter(w.plan + w.buffers() + 4*w.kept); err != nil {
		return abi.Written{}, err
	}
	if w.file == nil {
		w.start()
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		w.file.SetKeyValueMetadata(key, metadata[key])
	}
	written, err := w.end()
	_ = w.spoil(cmp.Or(err, errFinished))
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
