package chunk

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// vector is a file of abi/testdata. The README there describes the fields.
type vector struct {
	Schema batch.Schema `json:"schema"`
	Bucket uint32       `json:"bucket"`
	Rows   []struct {
		Op        string          `json:"op"`
		Values    json.RawMessage `json:"values"`
		Unchanged []string        `json:"unchanged"`
	} `json:"rows"`
	Batch       string `json:"batch"`
	StreamChunk string `json:"stream_chunk"`
}

func TestVectors(t *testing.T) {
	paths, err := filepath.Glob("../../abi/testdata/batch_*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var v vector
			if err := json.Unmarshal(text, &v); err != nil {
				t.Fatal(err)
			}
			b := batch.New(&v.Schema)
			if err := b.Load(unhex(t, v.Batch)); err != nil {
				t.Fatal(err)
			}
			if err := b.Verify(0, b.Len()); err != nil || b.Len() != len(v.Rows) || b.Bucket() != v.Bucket {
				t.Fatalf("%d rows in bucket %d: %v", b.Len(), b.Bucket(), err)
			}
			v.assertRows(t, b)

			copied := batch.NewBuilder(&v.Schema)
			copied.SetBucket(v.Bucket)
			copied.AppendRows(b, 0, b.Len())
			assertSame(t, copied.Batch(), b)
			if v.StreamChunk == "" {
				return
			}
			assertSame(t, decode(t, &v.Schema, unhex(t, v.StreamChunk)), b)
			if got := serialize(t, b); !bytes.Equal(got, unhex(t, v.StreamChunk)) {
				t.Errorf("the chunk is %x", got)
			}
		})
	}
}

func (v *vector) assertRows(t *testing.T, b *batch.Batch) {
	t.Helper()
	e, err := encode.New(&v.Schema, encode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range v.Rows {
		var want bytes.Buffer
		if err := json.Compact(&want, row.Values); err != nil {
			t.Fatal(err)
		}
		if got := e.AppendRow(nil, b, i); string(got) != want.String()+"\n" || b.Op(i).String() != row.Op {
			t.Errorf("row %d is %s %s, want %s %s", i, b.Op(i), got, row.Op, &want)
		}
		for c, column := range v.Schema.Columns {
			if got := b.Column(c).IsUnchanged(i); got != slices.Contains(row.Unchanged, column.Name) {
				t.Errorf("row %d: column %s unchanged is %v", i, column.Name, got)
			}
		}
	}
}
