package cql

import (
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
)

var defined = map[string]Definition{
	"point":  {Fields: []string{"x", "y"}, Types: []string{"int", "frozen<list<text>>"}},
	`a "b>,`: {Fields: []string{"p"}, Types: []string{"frozen<point>"}},
	"int":    {Fields: []string{"n"}, Types: []string{"int"}},
	"loop":   {Fields: []string{"a", "b"}, Types: []string{"loop", "loop"}},
}

// spellings has the stream's type for each of the catalog's, or "".
var spellings = map[string]string{
	"text":                            "varchar",
	"frozen<map<int, frozen<point>>>": "map<int32, struct<x int32, y list<varchar>>>",
	`list<frozen<"a ""b>,">>`:         "list<struct<p struct<x int32, y list<varchar>>>>",
	`"int"`:                           "struct<n int32>",
	"vector<float, 3>":                "vector(3)",
	"tuple<uuid, vector<double, 2>>":  "struct<f1 varchar, f2 list<float64>>",
	"counter":                         "",
	"'org.example.Custom'":            "",
	"loop":                            "",
	"map<int>":                        "",
	"list<int":                        "",
	"list<int>>":                      "",
	"vector<float>":                   "",
	`"point`:                          "",
}

func TestParse(t *testing.T) {
	for text, want := range spellings {
		if suited, ok := Parse(text, defined).StreamType(); ok != (want != "") || ok && suited.String() != want {
			t.Errorf("%s suits %v, %v", text, suited, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Add(strings.Repeat("list<", 100) + "int" + strings.Repeat(">", 100))
	f.Fuzz(func(t *testing.T, text string) {
		parsed := Parse(text, defined)
		if parsed.Text != text && parsed.Text != strings.TrimLeft(text, " ") {
			t.Errorf("it is spelled %q", parsed.Text)
		}
		if suited, ok := parsed.StreamType(); ok {
			if _, err := NewEncoder(suited, parsed, false); err != nil && !strings.Contains(err.Error(), "not supported") {
				t.Errorf("the type that suits it does not go into it: %v", err)
			}
		}
	})
}

func TestTypesThatDoNotGoTogether(t *testing.T) {
	of := func(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }
	for to, from := range map[string]batch.Type{
		"boolean":                 of(batch.Int32),
		"int":                     of(batch.Varchar),
		"double":                  of(batch.Decimal),
		"date":                    of(batch.Timestamp),
		"blob":                    of(batch.Varchar),
		"text":                    of(batch.Decimal), // in a key
		"'org.example.Custom'":    of(batch.Bytea),
		"vector<float, 3>":        batch.VectorOf(2),
		"vector<text, 3>":         batch.ListOf(of(batch.Varchar)),
		"list<frozen<set<uuid>>>": batch.ListOf(batch.ListOf(of(batch.Varchar))),
		"frozen<set<int>>":        batch.ListOf(of(batch.Int32)), // in a key
		"tuple<int, int>":         batch.StructOf(batch.Col("x", batch.Int32)),
		"point":                   batch.StructOf(batch.Col("X", batch.Int32)),
	} {
		if _, err := NewEncoder(from, Parse(to, defined), true); err == nil {
			t.Errorf("%s goes into %s", from, to)
		}
	}
}
