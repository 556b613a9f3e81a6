package readers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/s3server"
)

const samples = readers.Script("testdata/samples.py")

var server = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}

func TestMain(m *testing.M) { os.Exit(server.Main(m.Run)) }

func TestBothReadersSpellValuesAlike(t *testing.T) {
	s3 := server.Get(t).Properties()
	if readers.Need(t); !strings.Contains(fmt.Sprint(samples.Try(nil, "fail")), "ValueError: as asked") {
		t.Error("an exception is not reported")
	}
	want := "[[9223372036854775807 0.1 -Infinity -1.50 00ff 12345-06-07 00:00:00.000001 1969-12-31 23:59:59.999999Z [1 <nil>] map[a:true] map[k:1.5]] " +
		"[<nil>" + strings.Repeat(" <nil>", 10) + "]]"
	for _, file := range []string{filepath.Join(t.TempDir(), "a b*.parquet"), s3server.NewFolder() + "/a b*.parquet"} {
		samples.Call(t, nil, "write", file, s3)
		for _, got := range [][][]any{readers.Arrow(t, s3, file), readers.DuckDB(t, s3, file)} {
			if fmt.Sprint(got) != want {
				t.Errorf("%s has\n%v, want\n%s", file, got, want)
			}
		}
	}
}
