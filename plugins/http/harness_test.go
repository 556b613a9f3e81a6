package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	must               = rig.Must
	ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

	keyed, payloads = suite.Columns("id int32 key, v varchar"), suite.Columns("payload varchar")
)

// received is a request with its body read.
type received struct {
	*http.Request
	body string
}

// fixture is a native sink into a server of its own.
type fixture struct {
	t      *testing.T
	host   *sinktest.Host
	server *httptest.Server

	mu  sync.Mutex
	got []received
	// answer is asked about the nth request. Without it every answer is 200.
	answer func(w http.ResponseWriter, r received, n int)
}

func newFixture(t *testing.T, schema batch.Schema, properties ...string) *fixture {
	f := &fixture{t: t}
	f.server = httptest.NewServer(f)
	t.Cleanup(f.server.Close)
	own := map[string]string{"url": f.server.URL + "/in?token=hush", "retry.interval": "1ms"}
	f.host = sinktest.New(t, factory{}, abi.Sink{Schema: schema, Properties: rig.With(own, properties...)})
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.got = append(f.got, received{r, string(body)})
	n := len(f.got) - 1
	f.mu.Unlock()
	if f.answer != nil {
		f.answer(w, received{r, string(body)}, n)
	}
}

// answerWith gives these statuses first. 0 cuts the connection.
func (f *fixture) answerWith(statuses ...int) {
	f.answer = func(w http.ResponseWriter, _ received, n int) {
		if n < len(statuses) && statuses[n] == 0 {
			panic(http.ErrAbortHandler)
		} else if n < len(statuses) {
			w.WriteHeader(statuses[n])
		}
	}
}

func (f *fixture) try(changes ...suite.Change) error {
	w, err := f.host.NewWriter(abi.Local)
	if err != nil {
		return err
	}
	return w.Write(1, suite.Batch(f.t, f.host.Sink.Schema, changes...))
}

func (f *fixture) send(changes ...suite.Change) {
	f.t.Helper()
	must(f.t, f.try(changes...))
}

func (f *fixture) each(of func(received) string) (all []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.got {
		all = append(all, of(r))
	}
	return all
}

func (f *fixture) bodies() []string { return f.each(func(r received) string { return r.body }) }

func (f *fixture) headers(name string) []string {
	return f.each(func(r received) string { return r.Header.Get(name) })
}

func want(t *testing.T, got []string, wanted ...string) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Fatalf("\n got %q\nwant %q", got, wanted)
	}
}
