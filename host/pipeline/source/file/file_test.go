package file_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/sinkhost/sinkhost/host/pipeline/source/file"
	"github.com/sinkhost/sinkhost/host/pipeline/source/sourcetest"
)

type properties = map[string]string

// fixture is a pipeline that reads a folder of its own.
type fixture struct {
	*sourcetest.Pipeline
	t      testing.TB
	folder string
	seen   int
}

// newFixture takes names and contents. A path among the properties counts from the folder.
func newFixture(t testing.TB, given properties, files ...string) *fixture {
	t.Helper()
	f := &fixture{t: t, folder: t.TempDir()}
	all := properties{}
	if maps.Copy(all, given); all["path"] != "-" {
		all["path"] = f.path(all["path"])
	}
	f.Pipeline = sourcetest.New(t, file.Kind, all)
	for pair := range slices.Chunk(files, 2) {
		f.append(pair[0], pair[1])
	}
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.folder, name) }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) append(name, text string) {
	f.t.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	out, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	f.must(err)
	_, err = out.WriteString(text)
	f.must(err)
	f.must(out.Close())
}

func (f *fixture) overwrite(name, text string) {
	f.t.Helper()
	f.must(os.WriteFile(f.path(name), []byte(text), 0o600))
}

// news returns the events since it was last called, without "Insert" and the folder.
func (f *fixture) news() (events []string) {
	for _, event := range f.Events()[f.seen:] {
		events = append(events, strings.ReplaceAll(strings.TrimPrefix(event, "Insert "), f.folder+"/", ""))
	}
	f.seen += len(events)
	return events
}

// loads runs the pipeline. Of a rejection, want has only the start.
func (f *fixture) loads(want ...string) {
	f.t.Helper()
	f.must(f.Run(f.t.Context()))
	f.got(want...)
}

func (f *fixture) got(want ...string) {
	f.t.Helper()
	if got := f.news(); !slices.EqualFunc(got, want, strings.HasPrefix) {
		f.t.Fatalf("got:\n%.3000s\nwant:\n%.3000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (f *fixture) fails(want ...string) {
	f.t.Helper()
	err := f.Run(f.t.Context())
	for _, part := range want {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.t.Fatalf("got %v after %.500q, want an error with %q", err, f.news(), part)
		}
	}
}

func (f *fixture) hasColumns(want string) {
	f.t.Helper()
	if got := fmt.Sprint(f.Env.Earlier.Columns); got != "["+want+"]" {
		f.t.Fatalf("the columns are %s, want %s", got, want)
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func encoded(e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return out
}

var utf16 = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	var text, objects strings.Builder
	text.WriteString("id,name,amount,day,paid\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,customer %d,%d.%02d,2024-03-%02d,true\n", i, i%977, i%5000, i%100, 1+i%28)
		fmt.Fprintf(&objects, `{"id":%d,"name":"customer %d","amount":%d.%02d,"day":"2024-03-%02d","paid":true}`+"\n", i, i%977, i%5000, i%100, 1+i%28)
	}
	const declared = "id bigint, name, amount numeric, day date, paid boolean"
	for _, c := range [][3]string{
		{"csv/declared", declared, text.String()}, {"csv/inferred", "", text.String()},
		{"json/declared", declared, objects.String()}, {"json/inferred", "", objects.String()},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				f := newFixture(b, properties{"columns": c[1]}, "a", c[2])
				b.StartTimer()
				s, err := f.Open(b.Context())
				f.must(err)
				var out counter
				if f.must(s.Read(b.Context(), []string{f.path("a")}, nil, &out)); out.rows != rows {
					b.Fatal(out.rows, "rows")
				}
			}
			b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
