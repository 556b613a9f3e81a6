package main

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

func (l *ledger) stagedPath(stage string) string { return filepath.Join(l.Path, ".stage-"+stage) }

func (l *ledger) staged() (stages []string) {
	paths, _ := filepath.Glob(l.stagedPath("*"))
	for _, path := range paths {
		stages = append(stages, strings.TrimPrefix(path, l.stagedPath("")))
	}
	return stages
}

// withoutBadRows rejects rows if this is the call in which to do so.
func (l *ledger) withoutBadRows(ctx context.Context, call string, rows *batch.Batch) (*batch.Batch, error) {
	if l.Reject != call {
		return rows, nil
	}
	good := batch.NewBuilder(l.schema)
	for row := range rows.Rows {
		if row.Text(1) != "bad" {
			good.AppendRows(rows, row.Index, row.Index+1)
		} else if err := sdk.Reject(ctx, row, l.schema.Columns[1].Name, errors.New("the ledger has standards")); err != nil {
			return nil, err
		}
	}
	return good.Batch(), nil
}

// render turns batches, laid out one after another, into JSON lines.
func (l *ledger) render(ctx context.Context, batches []byte) (lines []byte, err error) {
	encoder, err := encode.New(l.schema, encode.Options{OpField: "op"})
	for loaded := batch.New(l.schema); len(batches) > 0 && err == nil; {
		size := binary.LittleEndian.Uint32(batches[8:])
		if err := loaded.Load(batches[:size]); err != nil {
			return nil, err
		}
		rows, err := l.withoutBadRows(ctx, "commit", loaded)
		if err != nil {
			return nil, err
		}
		for row := range rows.Rows {
			lines = encoder.AppendRow(lines, rows, row.Index)
		}
		batches = batches[size:]
	}
	return lines, err
}

// publish makes lines visible under a name, all at once.
func (l *ledger) publish(name string, lines []byte) error {
	partial := filepath.Join(l.Control, "partial-"+name)
	if err := os.WriteFile(partial, lines, 0o666); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(l.Path, name+".json"))
}
