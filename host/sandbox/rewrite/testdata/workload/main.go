// Workload is a guest with a few milliseconds of typical work behind each export.
package main

import (
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
)

type row struct {
	ID    int64
	Name  string
	Price float64
}

var (
	rows = func() (rows []row) {
		for i := range int64(2000) {
			rows = append(rows, row{i, "customer " + strconv.FormatInt(i*7919%2003, 10), float64(i) / 100})
		}
		return rows
	}()
	text, _       = json.Marshal(rows)
	compressor, _ = flate.NewWriter(io.Discard, flate.DefaultCompression)
	buffer        []byte
)

//go:wasmexport json
func encodeJSON() { _ = json.NewEncoder(io.Discard).Encode(rows) }

//go:wasmexport columns
func encodeColumns() {
	for range 20 {
		buffer = buffer[:0]
		for _, r := range rows {
			buffer = binary.BigEndian.AppendUint64(buffer, uint64(r.ID))
			buffer = append(binary.BigEndian.AppendUint32(buffer, uint32(len(r.Name))), r.Name...)
		}
	}
}

//go:wasmexport sort
func sortRows() {
	slices.SortFunc(slices.Clone(rows), func(a, b row) int { return strings.Compare(a.Name, b.Name) })
}

//go:wasmexport deflate
func deflate() {
	compressor.Reset(io.Discard)
	_, _ = compressor.Write(text)
	_ = compressor.Close()
}

func main() {}
