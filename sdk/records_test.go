package sdk_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

func TestRecordsTellNullFromEmpty(t *testing.T) {
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("day", batch.Date), batch.Col("note", batch.Varchar)}}
	rows := batch.NewBuilder(schema)
	for day, note := range []any{"skipped", "a\nb", nil, ""} {
		rows.AppendOp(batch.Insert)
		if rows.Column(0).AppendInt32(int32(day)); note == nil {
			rows.Column(1).AppendNull()
		} else {
			rows.Column(1).AppendText(note.(string))
		}
	}
	text, err := sdk.NewRecords(schema, encode.Options{Format: "text", OpField: "op", Columns: []int{1, 0}, Date: "unix_day"})
	if err = errors.Join(err, text.Encode(rows.Batch(), 1, 4), text.Close()); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%s %q %s %v %v %s", text.Value(1, 0), text.Value(1, 1), text.Value(1, 2), text.Value(2, 1) == nil, text.Value(3, 1) == nil, text.Value(3, 2))
	if want := `Insert "a\nb" 1 true false 3`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
