package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

// truncation is the line that stands for one.
const truncation = "TRUNCATE\n"

type writer struct {
	target
	lines  []byte
	kept   [][]byte
	files  []*os.File
	staged []string
}

func (w *writer) Changelog() bool { return true }

func (w *writer) Durable() bool { return w.has("durable too soon") }

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	if w.lines = w.lines[:0]; epoch.Alter != nil && epoch.Alter.Truncate && !w.has("ignores truncate") {
		w.lines = append(w.lines, truncation...)
	}
	if w.has("leaks descriptors") || w.has("fills a pool") && len(w.files) < 32 { // the second is no defect
		file, err := os.Open(w.path(""))
		w.files = append(w.files, file)
		return err
	}
	return nil
}

func (w *writer) Write(_ context.Context, rows *batch.Batch) error {
	var options encode.Options
	if w.Type != abi.AppendOnly {
		options.OpField = "op"
	}
	var text bytes.Buffer
	if err := sdk.Encode(&text, rows, options); err != nil {
		return err
	}
	lines := slices.Collect(bytes.Lines(text.Bytes()))
	for i, column := range w.Schema.Columns {
		for row := range lines {
			if rows.Column(i).IsUnchanged(row) && !w.has("unchanged is NULL") {
				lines[row] = bytes.Replace(lines[row], fmt.Appendf(nil, `,%q:null`, column.Name), nil, 1)
			}
		}
	}
	w.lines = append(w.lines, bytes.Join(w.spoil(lines), nil)...)
	return nil
}

func (w *writer) spoil(lines [][]byte) [][]byte {
	replace := func(pattern, with string) {
		compiled := regexp.MustCompile(pattern)
		for i := range lines {
			lines[i] = compiled.ReplaceAll(lines[i], []byte(with))
		}
	}
	is := func(text string) func([]byte) bool {
		return func(line []byte) bool { return bytes.Contains(line, []byte(text)) }
	}
	switch w.Properties["flaw"] {
	case "int64 as float":
		replace(`9223372036854775807`, "9.223372036854776e18")
	case "empty is NULL":
		replace(`"varchar":""`, `"varchar":null`)
	case "NULL is zero":
		replace(`"int32":null`, `"int32":0`)
	case "eats backslashes":
		replace(`\\\\N`, "N")
	case "forgets new columns":
		replace(`,"extra":"\w*"`, "")
	case "drops NaN":
		return slices.DeleteFunc(lines, is("NaN"))
	case "ignores deletes":
		return slices.DeleteFunc(lines, is(`"Delete"`))
	case "cuts large batches":
		return lines[:min(len(lines), 1000)]
	case "merges equal rows":
		return slices.CompactFunc(lines, bytes.Equal)
	case "deletes last":
		deletes := slices.DeleteFunc(slices.Clone(lines), func(line []byte) bool { return !is(`"Delete"`)(line) })
		return append(slices.DeleteFunc(lines, is(`"Delete"`)), deletes...)
	case "leaks memory":
		w.kept = append(w.kept, lines...)
	}
	return lines
}

func (w *writer) Barrier(_ context.Context, epoch abi.Epoch) ([]byte, error) {
	if w.has("epoch of 32 bits") {
		epoch.Number = uint64(uint32(epoch.Number))
		if epoch.Number == 0 {
			return nil, abi.Errorf(abi.Fatal, "epoch 0")
		}
	}
	if epoch.Mode == abi.Local || w.has("visible before the commit") {
		if err := w.publish(published(epoch.Number, epoch.Stage), w.lines); err != nil || epoch.Mode == abi.Local {
			return nil, err
		}
	}
	w.staged = append(w.staged, "."+epoch.Stage)
	return nil, w.put("."+epoch.Stage, w.lines)
}

func (w *writer) Close() error {
	for _, name := range w.staged {
		if w.has("drop rolls back") {
			_ = os.Remove(w.path(name))
		}
	}
	return nil
}
