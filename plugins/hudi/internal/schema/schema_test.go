package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/internal/randrows"
)

func record(fields string) string {
	return `{"type": "record", "name": "r", "fields": [` + fields + `]}`
}

const foreign = `{"name": "_hoodie_commit_time", "type": ["null", "string"]}, {"name": "id", "type": "long", "doc": "kept"},
	{"name": "a", "type": [{"type": "fixed", "name": "f", "namespace": "n", "size": 3, "logicalType": "decimal", "precision": 5, "scale": 2}, "null"]},
	{"name": "b", "type": ["null", {"type": "array", "items": "n.f"}]}`

func TestAnotherProgramsSchema(t *testing.T) {
	s, err := Parse(record(foreign))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(s.Columns()); got != "[id int64 a decimal b list<decimal>]" || !strings.Contains(s.String(), `"doc":"kept"`) {
		t.Errorf("the columns are %s, and the schema is %s", got, s)
	}
	if _, err := s.Parquet(s.Columns()[1:]); err == nil || !strings.Contains(err.Error(), `"id" cannot be NULL`) {
		t.Errorf("a sink without the required column gets %v", err)
	}
}

func TestTypesThatCannotBeWritten(t *testing.T) {
	for avro, words := range map[string]string{
		`["int", "string"]`: "union", `["null", "r"]`: "recursive", `{"type": "enum"}`: "not supported", `7`: "not valid",
		`{"type": "bytes", "logicalType": "decimal", "precision": 39}`: "decimal(39,0)",
	} {
		if _, err := Parse(record(`{"name": "a", "type": ` + avro + `}`)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gives %v, want %q", avro, err, words)
		}
	}
}

func FuzzParse(f *testing.F) {
	all, err := Empty("t").Add(randrows.AllTypes().Columns, Decimals{Precision: 38, Scale: 10})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(all.String())
	f.Add(record(foreign))
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(s.WithMeta()); err != nil || fmt.Sprint(again.Described()) != fmt.Sprint(s.Described()) {
			t.Errorf("%s does not read back: %v", s, err)
		}
	})
}
