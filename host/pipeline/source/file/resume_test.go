package file_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

var errCrash = errors.New("crash")

// loadsThroughCrashes starts a new run after every mark, and returns their number.
func (f *fixture) loadsThroughCrashes(want ...string) (runs int) {
	f.t.Helper()
	f.Marked = func() error { return errCrash }
	for err := errCrash; err != nil; runs++ {
		if err = f.Run(f.t.Context()); !errors.Is(err, errCrash) {
			f.must(err)
		}
	}
	f.got(want...)
	return runs
}

func TestEveryRowArrivesOnceThroughCrashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text, want := []byte("id,note\r\n"), []string(nil)
	for i := range 3000 {
		note := strings.Repeat("é😀\n9,x\r\n", 1+random.IntN(140))
		text, want = fmt.Appendf(text, "%d,\"%s\"\r\n", i, note), append(want, fmt.Sprintf(`{"id":%d,"note":%q}`, i, note))
	}
	text, want = append(text, "3000,end"...), append(want, `{"id":3000,"note":"end"}`)
	for name, content := range map[string]string{"plain": string(text), "gzip": zipped(string(text)), "UTF-16": encoded(utf16, string(text))} {
		if runs := newFixture(t, nil, "a.csv", content).loadsThroughCrashes(want...); runs < 4 {
			t.Errorf("%s: only %d runs", name, runs)
		}
	}
}

func TestASecondRunLoadsOnlyWhatIsNew(t *testing.T) {
	f := newFixture(t, nil, "b.csv", "id,note\n1,\"a\nb\"", "empty.csv", "", "header.csv", "id,note")
	f.loads(`{"id":1,"note":"a\nb"}`)
	f.loads()
	f.append("b.csv", "\r\n2,x\r")
	f.append("a.csv.gz", zipped("note;id\nz;3\n"))
	f.append("header.csv", "\n4,h\n")
	f.loads(`{"id":3,"note":"z"}`, `{"id":2,"note":"x"}`, `{"id":4,"note":"h"}`)
	f.append("a.csv.gz", zipped("y;5\n"))
	f.append("b.csv", "\n6\n")
	f.fails("b.csv line 5")
	f.got(`{"id":5,"note":"y"}`)
}

func TestDecisionsOutlastARun(t *testing.T) {
	f := newFixture(t, properties{"columns": "d date, n numeric, s"}, "a.csv", "d;n;s\n01/13/2024;1,5;\xe9\n")
	f.loads(`{"d":"2024-01-13","n":"1.5","s":"é"}`)
	f.append("a.csv", "01/02/2024;1.234;\xe0\n13/01/2024;1;x\n")
	f.DeadLetters = true
	f.loads("Reject a.csv line 4", `{"d":"2024-01-02","n":"1234","s":"à"}`)
}

func TestAChangedFileIsReported(t *testing.T) {
	const text = "id,n\n1,10\n2,20"
	for cause, changed := range map[string]string{"has changed": "id,n\n1,11\n2,20", "shorter": "id,n\n", "continued": text + "0\n", "is shorter": ""} {
		f := newFixture(t, nil, "a.csv", text)
		f.loads(`{"id":1,`, `{"id":2,`)
		time.Sleep(10 * time.Millisecond) // a tick of the file system's clock
		f.overwrite("a.csv", changed)
		f.fails("a.csv", cause, "sinkhost run --reset", "a.csv=0")
		f.overwrite("a.csv", text+"\n3,30\n")
		f.loads(`{"id":3,"n":30}`)
	}
}

func TestOffsets(t *testing.T) {
	f := newFixture(t, nil, "x/a.csv", "id\n1\n", "y/a.csv", "id\n2\n")
	f.loads(`{"id":1}`, `{"id":2}`)
	f.overwrite("x/a.csv", "id\n3\n4\n")
	f.overwrite("y/a.csv", "id\n5\n6\n")
	for name, value := range map[string]string{"a.csv": "0", "b.csv": "0", "/etc/hostname": "end", "x/a.csv": "7"} {
		if err := f.SetOffsets(t.Context(), properties{name: value}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
	f.must(f.SetOffsets(t.Context(), properties{"x/a.csv": "0", f.path("y/a.csv"): "end"}))
	f.append("y/a.csv", "7\n")
	f.loads(`{"id":3}`, `{"id":4}`, `{"id":7}`)
}

func TestRenamedFilesKeepTheirPositions(t *testing.T) {
	f := newFixture(t, nil, "log.csv", "id\n1\n")
	f.loads(`{"id":1}`)
	f.append("log.csv", "2\n")
	f.must(os.Rename(f.path("log.csv"), f.path("old-1.csv")))
	f.append("log.csv", "id\n1\n3\n")
	f.loadsThroughCrashes(`{"id":1}`, `{"id":3}`, `{"id":2}`)

	f.must(os.Rename(f.path("old-1.csv"), f.path("old-2.csv")))
	f.must(os.Rename(f.path("log.csv"), f.path("old-1.csv")))
	f.must(os.Symlink("old-1.csv", f.path("latest.csv")))
	f.loadsThroughCrashes()

	info, err := os.Stat(f.path("old-2.csv"))
	f.must(err)
	f.append("old-2.csv.gz", zipped("id\n1\n2\n"))
	f.must(os.Chtimes(f.path("old-2.csv.gz"), info.ModTime(), info.ModTime()))
	f.must(os.Remove(f.path("old-2.csv")))
	f.loadsThroughCrashes()
}

func TestANewFileWithTheTextOfARemovedOneIsLoaded(t *testing.T) {
	f := newFixture(t, nil, "monday.csv", "id\n1\n")
	f.must(os.Chtimes(f.path("monday.csv"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	f.loads(`{"id":1}`)
	f.must(os.Remove(f.path("monday.csv")))
	f.append("tuesday.csv", "id\n1\n")
	f.loads(`{"id":1}`)
}

func TestPaths(t *testing.T) {
	files := []string{"a [1]/x.csv", "n\n1\n", "a [1]/y.txt", "n\n2\n", "b/_x.csv", "n\n3\n", "b/c/X.CSV", "n\n4\n", "b/\xff.csv", "n\n5\n", ".d/x.csv", "n\n6\n"}
	for path, want := range map[string]string{"": "145", "a [1]": "1", "a [1]/*": "12", "*/*.csv": "15", "b/_*": "3", "b/_x.csv": "3", "[b]": "45"} {
		var rows []string
		for _, n := range want {
			rows = append(rows, fmt.Sprintf(`{"n":%c}`, n))
		}
		f := newFixture(t, properties{"path": path}, files...)
		f.loads(rows...)
		f.loads()
	}
	newFixture(t, properties{"path": "*.tsv"}, files...).fails(`source property "path"`, "no file at")
	newFixture(t, nil, "a.csv", "n\n1\n", "b.json", `{"n":1}`).fails("b.json is JSON and", "a.csv is not")
}

func TestStandardInput(t *testing.T) {
	f := newFixture(t, properties{"path": "-"})
	f.fails("only a pipeline under sinkhost run")
	text, want := []byte("id,pad\n"), []string(nil)
	for i := range 2500 {
		text, want = fmt.Appendf(text, "%d,%01000d\n", i, 0), append(want, fmt.Sprintf(`{"id":%d,`, i))
	}
	for range 2 {
		f.Env.Stdin = strings.NewReader(zipped(string(text)))
		if runs := f.loadsThroughCrashes(want...); runs < 4 {
			t.Errorf("only %d runs", runs)
		}
	}
}

func TestAPropertyMendsAFileThatIsPartlyLoaded(t *testing.T) {
	f := newFixture(t, nil, "a.tsv", "id\tsize\n1\tx\n")
	f.loads(`{"id":1,"size":"x"}`)
	f.append("a.tsv", "2\t\"5\n")
	f.fails("line 3", `"csv.quote" to none`)
	f.Env.Properties["csv.quote"] = "none"
	f.loads(`{"id":2,"size":"\"5"}`)
}

func TestOnlyGrantedFoldersAreRead(t *testing.T) {
	for path, granted := range map[string]bool{"in": true, "in/*.csv": true, "in/a.csv": true, "other/b.csv": false, "*/*.csv": false, "links": false} {
		f := newFixture(t, properties{"path": path}, "in/a.csv", "n\n1\n", "other/b.csv", "n\n2\n", "links/a.csv", "n\n3\n")
		f.must(os.Symlink("../other/b.csv", f.path("links/b.csv")))
		var err error
		f.Env.Grants, err = grant.New(grant.Config{Dirs: []string{f.path("in"), f.path("links")}})
		if f.must(err); granted {
			f.loads(`{"n":1}`)
		} else if err := f.Run(t.Context()); abi.KindOf(err) != abi.Denied {
			t.Errorf("%s: got %v and %q", path, err, f.news())
		}
		if open := f.Env.Account.Usage()[quota.OpenFiles].Used; open != 0 {
			t.Errorf("%s: %d files are left open", path, open)
		}
	}
}

// FuzzFile checks that any bytes either fail with a cause or are loaded, and then not again.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"\ufeffsep=;\r\nTitle;;\r\n\r\n;a;b\r\n1;\"x\ny\";1.234,5\r\n2;\xe9;01/02/2024", "# a\na, b,\n1, \"2\",\n,,\n",
		"{\"a\":1,\"A\":\"x\"}\n{\"_a\":[]}\r{}", encoded(utf16, "a\tb\n1\t2"), zipped("a|b\n1|true\n"),
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, declare bool) {
		given := properties{}
		if declare {
			given = properties{"columns": "a date, b numeric", "ignore_columns": "*"}
		}
		f := newFixture(t, given, "a", text)
		f.DeadLetters = true
		if err := f.Run(t.Context()); err != nil {
			if kind := abi.KindOf(err); kind != abi.BadData && kind != abi.TargetMismatch {
				t.Fatal(kind, err)
			}
			return
		}
		f.news()
		f.must(os.Chtimes(f.path("a"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
		f.loads()
	})
}
