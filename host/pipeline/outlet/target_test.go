package outlet

import (
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

func TestASourceLearnsTheKeyAsTheSinkReadsIt(t *testing.T) {
	target := &Target{Config: Config{Properties: map[string]string{"primary_key": `id, "a ""b""", inches"`}}, manifest: &abi.Manifest{}}
	if got := target.ForSource().Key; !slices.Equal(got, []string{"id", `a "b"`, `inches"`}) {
		t.Errorf("the key is %q", got)
	}
}
