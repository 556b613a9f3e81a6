package template

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

func textsOf(row batch.Row) Texts {
	return func(column int) []byte { return encode.AppendText([]byte{}, row.Batch.Column(column), row.Index) }
}

var day = time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)

// samples are chosen to run into each other and into the separators.
var samples = map[batch.Kind][]any{
	batch.Varchar:     {"", "1", "-", ":", "1:", ":1", "::", "-1", "1-", ".5", "5", "11", "t", "e1", "0"},
	batch.Int32:       {1, -1, 11, 0, 5, 10},
	batch.Boolean:     {true, false},
	batch.Float64:     {1.0, 1.5, -1.0, 1e21, 1e-7, 5.0, 21.0, math.NaN()},
	batch.Decimal:     {"1", "1.5", "10", "5", "-1"},
	batch.Bytea:       {[]byte{}, []byte{0x11}, []byte{0x11, 0x11}},
	batch.Date:        {day, day.AddDate(10000, 0, 0), day.AddDate(-4042, 0, 0)},
	batch.Time:        {time.Duration(0), 111 * time.Millisecond, 111111 * time.Microsecond},
	batch.Timestamptz: {day, day.Add(time.Millisecond)},
}

// wantDistinct fills a format of the columns a, b and c with every combination of samples, and returns how many it takes.
func wantDistinct(t *testing.T, format string, kinds [3]batch.Kind) int {
	t.Helper()
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("a", kinds[0]), batch.Col("b", kinds[1]), batch.Col("c", kinds[2])}}
	parsed, err := Parse(format, schema)
	if err != nil {
		return 0
	}
	key, err := parsed.AsKey(schema)
	if err != nil {
		return 0
	}
	rows, seen := batch.NewBuilder(schema), map[string][]any{}
	for _, a := range samples[kinds[0]] {
		for _, b := range samples[kinds[1]] {
			for _, c := range samples[kinds[2]] {
				rows.Truncate(0)
				if err := rows.Append(batch.Insert, a, b, c); err != nil {
					t.Fatal(err)
				}
				row := rows.Batch().Row(0)
				if text, _, reason := key.Append(nil, row, textsOf(row)); reason == nil && seen[string(text)] != nil {
					t.Fatalf("%s of %v gives %q for both %v and %v", format, kinds, text, seen[string(text)], row.Values())
				} else if reason == nil {
					seen[string(text)] = row.Values()
				}
			}
		}
	}
	return len(seen)
}

func TestKeysAreDistinct(t *testing.T) {
	for a := range samples {
		for b := range samples {
			for _, joint := range []string{"", ":", "::", "-", ".", "1", "e"} {
				wantDistinct(t, "{a}"+joint+"{b}"+joint+"{c}", [3]batch.Kind{a, b, batch.Int32})
				wantDistinct(t, "{c}"+joint+"{a}"+joint+"{b}", [3]batch.Kind{a, b, batch.Varchar})
			}
		}
	}
}

func TestUsualKeysTakeEveryValue(t *testing.T) {
	for format, kinds := range map[string][3]batch.Kind{
		"k:{a}:{b}:{c}": {batch.Varchar, batch.Int32, batch.Date},
		"{a}-{b}-{c}":   {batch.Date, batch.Int32, batch.Varchar},
		"{a}:{b}:{c}":   {batch.Timestamptz, batch.Varchar, batch.Float64},
		"{a}{b}{c}":     {batch.Boolean, batch.Date, batch.Varchar},
	} {
		if got, all := wantDistinct(t, format, kinds), len(samples[kinds[0]])*len(samples[kinds[1]])*len(samples[kinds[2]]); got != all {
			t.Errorf("%s of %v takes %d of %d keys", format, kinds, got, all)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`\{`, `\`, "}{")
	f.Add("", ":", "1-")
	f.Fuzz(func(t *testing.T, head, first, second string) {
		schema := &batch.Schema{Columns: []batch.Field{batch.Col("a", batch.Int32)}}
		rows := batch.NewBuilder(schema)
		if err := rows.Append(batch.Insert, 7); err != nil {
			t.Fatal(err)
		}
		row, escape := rows.Batch().Row(0), strings.NewReplacer("{", `\{`, "}", `\}`).Replace
		if parsed, err := Parse("{a}"+escape(head), schema); err != nil || string(parsed.Append(nil, row, textsOf(row))) != "7"+head {
			t.Fatalf("%q does not come through: %v", head, err)
		}
		if parsed, err := Parse(head, schema); err == nil {
			parsed.Append(nil, row, textsOf(row))
		}
		if !strings.HasSuffix(first, `\`) && !strings.HasSuffix(second, `\`) { // which would escape the slot
			wantDistinct(t, "{a}"+escape(first)+"{b}"+escape(second)+"{c}", [3]batch.Kind{batch.Float64, batch.Varchar, batch.Int32})
		}
	})
}
