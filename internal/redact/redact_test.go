package redact

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestSpellings(t *testing.T) {
	s := New(`p@ss "word"`, "abc", "jdbc:x://db/shop?user=app&password=in%26url", "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0\n-----END KEY-----")
	for text, want := range map[string]string{
		`a p@ss "word" b`:                "a [secret] b",
		fmt.Sprintf("%q", `p@ss "word"`): `"[secret]"`,
		"p%40ss+%22word%22":              "[secret]",
		"cEBzcyAid29yZCI=":               "[secret]=",
		"bad password in&url for app":    "bad password [secret] for app",
		"line MIIEvQIBADANBgkqhkiG9w0":   "line [secret]",
		"abc is too short":               "abc is too short",
	} {
		if got := s.From(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if err := s.Error(fmt.Errorf("in&url: %w", io.EOF)); err.Error() != "[secret]: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestACutLeavesNoPartOfASecret(t *testing.T) {
	s, text := New("XXXXYYYY", "YYYYZZZZ"), "aXXXXYYYYZZZZbXXXXYYYYc"
	for limit := range len(text) + 1 {
		if got := s.Cut(text, limit); strings.ContainsAny(got, "XYZ") {
			t.Errorf("cut at %d: %q", limit, got)
		}
	}
}
