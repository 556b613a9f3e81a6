package outlet

import (
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

func TestASourceLearnsTheKeyAsTheSinkReadsIt(t *testing.T) {
	target := &Target{Config: Config{Properties: map[string]string{"primary_key": `id, "a ""b""", inches"`}}, manifest: &abi.Manifest{}}
	if got := target.ForSource().Key; !slices.Equal(got, []string{"id", `a "b"`, `inches"`}) {
		t.Errorf("the key is %q", got)
	}
}

func TestATablesNameStaysOneFolder(t *testing.T) {
	for _, c := range []struct {
		kind        abi.PropertyType
		given, want string
	}{
		{abi.FolderProperty, "/out", "/out/%2E.%2Fa"}, {abi.PrefixProperty, "out/", "out/%2E.%2Fa"}, {abi.LocationProperty, "s3://b/{table}", "s3://b/%2E.%2Fa"},
	} {
		target := &Target{Config: Config{Properties: map[string]string{"at": c.given}}, manifest: &abi.Manifest{Properties: []abi.Property{{Name: "at", Type: c.kind}}}}
		if got, err := target.properties(source.Table{Name: "../a"}, true); err != nil || got["at"] != c.want {
			t.Errorf("%s %s: got %q, %v", c.kind, c.given, got, err)
		}
	}
}
