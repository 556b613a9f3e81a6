package outlet

import (
	"slices"
	"testing"
)

func TestAddressesThatAPropertyNames(t *testing.T) {
	for value, want := range map[string][]string{
		"db":                    {"db:5432"},
		"db:6000, [::1]:7, ::2": {"db:6000", "[::1]:7", "[::2]:5432"},
		"jdbc:postgresql://db/shop?password=a,b:1":     {"db:5432"},
		"https://me:secret@api.example/in":             {"api.example:443"},
		"http://10.0.0.0/8":                            {"10.0.0.0:80"},
		`["redis://a:1?x=b,c:9", "redis://u:p@d:2#e"]`: {"a:1", "d:2"},
		"[::1]":       {"[::1]:5432"},
		"*":           nil,
		"db:*":        nil,
		"*.example:1": nil,
		"/run/socket": nil,
	} {
		if got := addresses(value, "5432"); !slices.Equal(got, want) {
			t.Errorf("%s names %q, want %q", value, got, want)
		}
	}
	if got := addresses("db", ""); got != nil {
		t.Errorf("a host without any port names %q", got)
	}
}
