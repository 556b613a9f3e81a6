package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/searchserver"
	"github.com/sinkhost/sinkhost/test/suite"
)

var shared = daemon.Shared[*searchserver.Server]{Launch: func() (*searchserver.Server, error) { return searchserver.Launch() }}

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

var (
	ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

	serial atomic.Int64
)

// fixture is a sink whose indices all start with name. In its properties, @ stands for that.
type fixture struct {
	*sinktest.Host
	t      *testing.T
	server *searchserver.Server
	name   string
	writer *sinktest.Writer
}

func newFixture(t *testing.T, columns string, properties ...string) *fixture {
	f := &fixture{t: t, server: shared.Get(t), name: fmt.Sprintf("test%dx", serial.Add(1))}
	f.Host = sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(columns),
		Properties: map[string]string{"url": "http://" + f.server.Address, "index": f.name, "retry.interval": "1ms"}})
	f.set(properties...)
	t.Cleanup(func() { f.do(http.MethodDelete, "/@*", "") })
	return f
}

// set changes properties for the next writer, and removes those without a value.
func (f *fixture) set(properties ...string) {
	for _, pair := range properties {
		name, value, _ := strings.Cut(pair, "=")
		if f.Sink.Properties[name] = strings.ReplaceAll(value, "@", f.name); value == "" {
			delete(f.Sink.Properties, name)
		}
	}
	f.writer = nil
}

func (f *fixture) do(method, path, body string) {
	f.t.Helper()
	rig.Must(f.t, f.server.Do(method, strings.ReplaceAll(path, "@", f.name), strings.ReplaceAll(body, "@", f.name), nil))
}

func (f *fixture) open() (err error) {
	if f.writer == nil {
		f.writer, err = f.NewWriter(abi.Local)
	}
	return err
}

// try delivers an epoch of one batch. After a failure, the next has a new writer.
func (f *fixture) try(changes ...suite.Change) error {
	err := f.open()
	if err == nil {
		err = f.writer.Write(1, suite.Batch(f.t, f.Sink.Schema, changes...))
	}
	if err == nil {
		_, err = f.writer.Checkpoint(1)
	}
	if err != nil {
		f.writer = nil
	}
	return err
}

func (f *fixture) send(changes ...suite.Change) {
	f.t.Helper()
	rig.Must(f.t, f.try(changes...))
}

type stored struct {
	hit
	Source json.RawMessage `json:"_source"`
}

func documentsOf(t *testing.T, server *searchserver.Server, index string) []stored {
	t.Helper()
	const page = 10_000
	var all []stored
	rig.Must(t, server.Do(http.MethodPost, indexPath(index)+"/_refresh?ignore_unavailable=true", "", nil))
	for path := fmt.Sprint(indexPath(index), "/_search?scroll=10s&ignore_unavailable=true&size=", page); ; {
		var reply struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct{ Hits []stored }
		}
		rig.Must(t, server.Do(http.MethodGet, path, "", &reply))
		if all = append(all, reply.Hits.Hits...); len(reply.Hits.Hits) < page {
			if reply.Scroll != "" {
				rig.Must(t, server.Do(http.MethodDelete, "/_search/scroll/"+url.PathEscape(reply.Scroll), "", nil))
			}
			return all
		}
		path = "/_search/scroll?scroll=10s&scroll_id=" + url.QueryEscape(reply.Scroll)
	}
}

// documents spells each as "INDEX/ROUTING/ID SOURCE", without the fixture's name and the parts that are empty.
func (f *fixture) documents() (lines []string) {
	f.t.Helper()
	for _, d := range documentsOf(f.t, f.server, f.name+"*") {
		parts := slices.DeleteFunc([]string{strings.TrimPrefix(d.Index, f.name), d.Routing, d.ID}, func(part string) bool { return part == "" })
		lines = append(lines, strings.Join(parts, "/")+" "+string(d.Source))
	}
	slices.Sort(lines)
	return lines
}

func (f *fixture) want(lines ...string) {
	f.t.Helper()
	if got := f.documents(); !slices.Equal(got, slices.Sorted(slices.Values(lines))) {
		f.t.Fatalf("the documents are\n%s\nand should be\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

func (f *fixture) wantRejected(n int) {
	f.t.Helper()
	if got := f.Rejected(); len(got) != n {
		f.t.Fatalf("%d rows should be set aside: %.2000v", n, got)
	}
}
