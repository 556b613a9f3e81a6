package convert

import (
	"math/big"
	"strings"
	"testing"
)

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"0", "-0.0", "+012.50", "1e3", "-1.5E-3", ".5", "5.", "99.995", "NaN", "1e", "-", "1e999"} {
		f.Add(text, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		n, err := parseNumber(text)
		if err != nil {
			return
		}
		want, ok := new(big.Rat).SetString(text)
		if got, _ := new(big.Rat).SetString(string(n.appendTo(nil))); !ok || got.Cmp(want) != 0 {
			t.Fatalf("%q is read as %s", text, n.appendTo(nil))
		}
		if len(n.fraction) > int(scale) {
			if rounded, _ := parseNumber(want.FloatString(int(scale))); n.rounded(int(scale)) != rounded {
				t.Fatalf("%q is rounded to %s, want %s", text, n.rounded(int(scale)).appendTo(nil), rounded.appendTo(nil))
			}
		}
	})
}

func FuzzMembers(f *testing.F) {
	f.Add("it's", "a\\b\n,")
	f.Fuzz(func(t *testing.T, a, b string) {
		escape := strings.NewReplacer("'", "''", `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`).Replace
		if members := membersOf("enum('" + escape(a) + "','" + escape(b) + "')"); !members[a] || !members[b] || len(members) > 2 {
			t.Fatalf("got %v", members)
		}
	})
}
