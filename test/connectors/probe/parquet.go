package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

// parquet writes the rows that fit to Path, straight or, with To, through the guest. It first opens Count
// other files with the same rows, and leaves them open.
func (p *probe) parquet(ctx context.Context, rows *batch.Batch) error {
	var layout abi.Parquet
	if err := json.Unmarshal([]byte(p.Options), &layout); err != nil {
		return err
	}
	sieve, err := sdk.NewSieve(p.schema, layout)
	if err != nil {
		return err
	}
	defer sieve.Close()
	if rows, err = sieve.Sift(ctx, rows); err != nil {
		return err
	}
	fill := func(w io.Writer) (*sdk.Encoder, error) {
		encoder, err := sdk.NewParquetEncoder(w, p.schema, layout, 0)
		if err == nil {
			_, err = encoder.Encode(rows, 0, rows.Len())
		}
		return encoder, err
	}
	for range p.Count {
		if _, err := fill(io.Discard); err != nil {
			return err
		}
	}
	file, err := os.Create(p.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var w io.Writer = file
	if p.To != "" {
		w = io.MultiWriter(file)
	}
	encoder, err := fill(w)
	if err != nil {
		return err
	}
	written, err := encoder.Finish(map[string]string{"note": p.Text})
	return errors.Join(err, json.NewEncoder(&p.seen).Encode(written))
}

// decode answers with the rows of the Parquet file at Path.
func (p *probe) decode(context.Context) (string, error) {
	data, err := os.ReadFile(p.Path)
	if err != nil {
		return "", err
	}
	reader, err := sdk.NewParquetReader(bytes.NewReader(data), int64(len(data)+p.Count), p.schema)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	for text := []byte(nil); ; {
		rows, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return string(text), nil
		} else if err != nil {
			return "", err
		}
		for row := range rows.Rows {
			text = fmt.Appendln(text, row.Values())
		}
	}
}
