package table

import (
	"maps"
	"testing"
	"unicode/utf8"
)

func TestPropertiesAreReadAsJavaDoes(t *testing.T) {
	got := parseProperties([]byte("#a=comment\r\n ! another\n a\\:b = {\"x\"\\:1}\nlong : one, \\\n   two\rtext \\u00fc\xfc\\t\\\\\nempty\nend=\\"))
	if want := (properties{"a:b": `{"x":1}`, "long": "one, two", "text": "üü\t\\", "empty": "", "end": ""}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzProperties(f *testing.F) {
	for _, seed := range []string{"", " a\\\n😀=\\u12", "hoodie.table.name=t\nhoodie.table.version=6\nhoodie.index.type=BUCKET"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if layout, err := parseProperties([]byte(text)).layout(); err == nil && len(layout.Key) > 0 != (layout.Buckets > 0) {
			t.Errorf("the layout has %s", layout)
		}
		if written := (properties{"name": text}); utf8.ValidString(text) && !maps.Equal(parseProperties(written.bytes()), written) {
			t.Errorf("%q does not read back", written.bytes())
		}
	})
}
