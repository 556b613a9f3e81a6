package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

// encode writes the rows to Path, or else to memory, up to Count bytes. The second half goes through
// a batch of the guest's own making.
func (p *probe) encode(rows *batch.Batch) error {
	var options encode.Options
	if err := json.Unmarshal([]byte(p.Options), &options); err != nil {
		return err
	}
	var w io.Writer = &p.seen
	if p.Path != "" {
		file, err := os.Create(p.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		w = file
	}
	encoder, err := sdk.NewEncoder(w, rows.Schema(), options, int64(p.Count))
	if err != nil {
		return err
	}
	copied := batch.NewBuilder(rows.Schema())
	copied.AppendRows(rows, 0, rows.Len())
	first, err := encoder.Encode(rows, 0, rows.Len()/2)
	if err != nil {
		return errors.Join(err, encoder.Close())
	}
	second, err := encoder.Encode(copied.Batch(), rows.Len()/2, rows.Len())
	note("encoded", []int64{int64(first + second), encoder.Size()})
	return errors.Join(err, encoder.Close())
}

// records notes the JSON and the first value's text of all rows but the first.
func (p *probe) records(rows *batch.Batch) error {
	for _, options := range []encode.Options{{}, {Format: "text"}} {
		records, err := sdk.NewRecords(rows.Schema(), options)
		if err != nil {
			return err
		}
		if err := errors.Join(records.Encode(rows, 0, 1), records.Encode(rows, 1, rows.Len()), records.Close()); err != nil {
			return err
		}
		for row := 1; row < rows.Len(); row++ {
			p.seen.Write(records.Value(row, 0))
		}
	}
	return nil
}

// hash takes Count for the algorithm and To for the key.
func (p *probe) hash(context.Context) (string, error) {
	digest, err := sdk.Hash(nil, abi.Hash(p.Count), []byte(p.To), []byte(p.Text))
	return string(digest), err
}

// compress takes Count for the codec.
func (p *probe) compress(context.Context) (string, error) {
	compressed, err := sdk.Compress([]byte("kept"), abi.Codec(p.Count), []byte(p.Text))
	return string(compressed), err
}

// encoders opens encoders of Count columns until that fails.
func (p *probe) encoders(context.Context) (string, error) {
	schema := &batch.Schema{}
	for i := range p.Count {
		schema.Columns = append(schema.Columns, batch.Col(p.Text+strconv.Itoa(i), batch.Int32))
	}
	for {
		if _, err := sdk.NewEncoder(io.Discard, schema, encode.Options{}, 0); err != nil {
			return "", err
		}
	}
}
