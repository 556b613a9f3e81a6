package cell

import (
	"math/big"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

func load(rules *Rules, kind batch.Kind, style Style, inferred bool, text string) (string, error) {
	rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", kind)}})
	rows.AppendOp(batch.Insert)
	if err := NewColumn(rules, batch.Type{Kind: kind}, style, inferred).Append(rows.Column(0), []byte(text)); err != nil {
		return "", err
	}
	return string(encode.AppendText(nil, rows.Batch().Column(0), 0)), nil
}

func TestSpellings(t *testing.T) {
	for kind, cases := range map[batch.Kind]map[string]string{
		batch.Decimal: {
			"1,234,567": "1234567", "1.234.567,8": "1234567.8", "12,34,567.5": "1234567.5", "1'234.50": "1234.50", "1 234": "1234", "0,123": "0.123",
			"1234,567": "1234.567", "5.25-": "-5.25", "1,5E+02": "150", "NaN": "NaN",
			"1,23,4": "", "1.2.3": "", "1,234.567,8": "", "12 34": "", "0,123,456": "", "$5": "", "5%": "", "-": "", "(-5)": "", "1,234": "", "1.234": "",
		},
		batch.Int16: {"007": "7", "12,00": "12", "1.5": "", "1e3": "", "40 000": ""},
		batch.Timestamp: {
			"31/1/2024 1:05 PM": "2024-01-31 13:05:00.000000", "Sept. 3, 2024, 12:00:01,5 am": "2024-09-03 00:00:01.500000", "3. March 2024": "2024-03-03 00:00:00.000000",
			"5/5/2024": "2024-05-05 00:00:00.000000", "1/2-2024": "", "13/13/2024": "", "2024-01-01 13:00 PM": "", "2024-01-01 10:00Z": "", "45322": "", "3 Mars 2024": "",
		},
		batch.Date: {"2024-01-01 10:00": ""},
	} {
		for text, want := range cases {
			if got, err := load(&Rules{}, kind, "", false, text); got != want || (err != nil) != (want == "") {
				t.Errorf("%q as %s: got %q, %v, want %q", text, kind, got, err, want)
			}
		}
	}
}

// FuzzInference checks that a column takes the values from which it was inferred, and keeps their digits.
func FuzzInference(f *testing.F) {
	for _, seed := range [][2]string{{"1,5", "1.234"}, {"13/01/2024", "1/2/2024"}, {"1e-05", "-3"}, {"1 234.5", "1 000"}, {"Jan 2, 2024 1:00 pm +0100", "2024-01-01T00:00Z"}} {
		f.Add(seed[0], seed[1], uint8(0))
		f.Add(seed[0], seed[1], uint8(1))
	}
	f.Fuzz(func(t *testing.T, a, b string, choice uint8) {
		rules := &Rules{Usual: []Style{Point, Comma, ""}[choice%3], Decimal: []Style{"", Point, Comma}[choice/3%3], Order: []Style{"", DayFirst, MonthFirst}[choice/9%3]}
		evidence := NewEvidence(rules, "")
		evidence.Add([]byte(a))
		evidence.Add([]byte(b))
		kind, style, open := evidence.Verdict()
		if open != "" || kind == batch.Varchar {
			return
		}
		for _, text := range []string{a, b} {
			got, err := load(rules, kind, style, true, text)
			if err != nil {
				t.Fatalf("%q and %q are %s, %q: %v", a, b, kind, style, err)
			}
			digitsOf := func(s string) string {
				return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }), "")
			}
			if _, ok := new(big.Rat).SetString(got); numeric(kind) && (!ok || !strings.ContainsAny(text, "eE") && digitsOf(got) != digitsOf(text)) {
				t.Fatalf("%q became %s", text, got)
			}
		}
	})
}
