package record

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// read returns each record and the position before it, with a buffer of a given size to start with.
func read(t *testing.T, text []byte, from Position, buffer int) (records []string, cells [][]string, positions []Position, end error) {
	r, err := NewReader(bytes.NewReader(text), int64(len(text)), Options{Encoding: unicode.UTF8, Final: func() bool { return true }, Reserve: func(int) error { return nil }})
	if err != nil {
		t.Skip(err)
	}
	r.buffer = make([]byte, 0, buffer)
	r.Use(Dialect{Delimiter: ",", Quote: `"`})
	if err := r.Resume(t.Context(), from, nil); err != nil {
		t.Fatal(err)
	}
	for {
		record, err := r.Next()
		if err != nil {
			return records, cells, positions, err
		}
		records, positions = append(records, fmt.Sprint(*record)), append(positions, r.Position())
		var row []string
		for _, cell := range record.Cells {
			row = append(row, string(cell.Text))
		}
		if len(record.Raw) > 0 {
			cells = append(cells, row)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\ny\"\n2,end", "\"a\"\"b\",\"\"\"\",\"\"\r\n\r\r\n,\n", "a\"b,\"c\" ,\"d\"e\n\"open\n", "é,\xff\n"} {
		f.Add([]byte(seed), uint8(1))
	}
	f.Fuzz(func(t *testing.T, text []byte, buffer uint8) {
		records, cells, positions, end := read(t, text, Position{}, len(text)+1)
		for i := 0; i < len(positions); i += 1 + len(positions)/8 {
			if rest, _, after, _ := read(t, text, positions[i], int(buffer)+1); !slices.Equal(rest, records[i:]) || !slices.Equal(after, positions[i:]) {
				t.Fatalf("from %+v: got %q at %v, want %q at %v", positions[i], rest, after, records[i:], positions[i:])
			}
		}
		reference := csv.NewReader(bytes.NewReader(text))
		reference.FieldsPerRecord = -1
		want, err := reference.ReadAll()
		if plain := err == nil && !bytes.ContainsAny(text, "\r\x00\x1f\xfe\xff"); plain && (!errors.Is(end, io.EOF) || !slices.EqualFunc(cells, want, slices.Equal)) {
			t.Fatalf("got %q and %v, and encoding/csv %q", cells, end, want)
		}
	})
}
