package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestARequestForEachPayload(t *testing.T) {
	f := newFixture(t, suite.Columns("anything varchar"), "header.X-Team=blue", "header.host=virtual")
	f.send(ins("one"), ins(""), ins("one"))
	want(t, f.bodies(), "one", "", "one")
	want(t, f.each(func(r received) string {
		return fmt.Sprint(r.Method, " ", r.Host, r.URL, " ", r.Header.Get("Content-Type"), " ", r.Header.Get("X-Team"), " ", r.TransferEncoding)
	})[1:2], "POST virtual/in?token=hush text/plain blue []")

	f = newFixture(t, suite.Columns("payload jsonb"))
	f.send(ins(`{"a": 1}`))
	want(t, append(f.bodies(), f.headers("Content-Type")...), `{"a": 1}`, "application/json")

	f = newFixture(t, suite.Columns("payload jsonb"), "batch_size=2", "content_type=application/vnd.mine+json")
	f.send(ins("1"), ins("2"), ins("3"))
	want(t, append(f.bodies(), f.headers("Content-Type")[0]), "[1,2]", "[3]", "application/vnd.mine+json")
}

func TestRowsWithTheirOwnURLsAndKeys(t *testing.T) {
	f := newFixture(t, suite.Columns("url varchar, payload varchar, idempotency_key varchar"), "url=")
	f.host.SetAside = true
	at := f.server.URL
	f.send(ins(at+"/a b?x=1", "first", "k1"),
		ins(nil, "x", "k"), ins("", "x", "k"), ins("file:///x", "x", "k"), ins(at+"/\r\nX: 1", "x", "k"), ins(at+"/?a HTTP/1.0", "x", "k"), ins("http://127.0.0.1:99999", "x", "k"),
		ins(at, nil, "k"), ins(at, "x", nil), ins(at, "x", "k\r\nX: 1"), ins(at, "x", ""),
		ins(at+"/b", "last", "k2"))
	want(t, f.each(func(r received) string { return r.RequestURI + " " + r.body + " " + r.Header.Get("Idempotency-Key") }), "/a%20b?x=1 first k1", "/b last k2")
	var columns []string
	for _, rejected := range f.host.Rejected() {
		columns = append(columns, rejected.Column)
	}
	want(t, columns, slices.Concat(slices.Repeat([]string{"url"}, 6), []string{"payload"}, slices.Repeat([]string{"idempotency_key"}, 3))...)
}

func TestBatchesOfWholeRows(t *testing.T) {
	changes := []suite.Change{ins(1, "a"), from(1, "a"), to(1, "b"), del(1, "b")}
	rows := []string{`{"op":"Insert","id":1,"v":"a"}`, `{"op":"UpdateDelete","id":1,"v":"a"}`, `{"op":"UpdateInsert","id":1,"v":"b"}`, `{"op":"Delete","id":1,"v":"b"}`}
	f := newFixture(t, keyed)
	f.send(changes...)
	want(t, append(f.bodies(), f.headers("Content-Type")...), strings.Join(rows, "\n")+"\n", "application/x-ndjson")

	f = newFixture(t, keyed, "body=json_array", "batch_size=2")
	f.send(changes...)
	want(t, f.bodies(), "["+rows[0]+"]", "["+rows[1]+","+rows[2]+"]", "["+rows[3]+"]")

	two := `[{"payload":"a"},{"payload":"b"}]`
	for limit, requests := range map[int]int{len(two): 1, len(two) - 1: 2, 1: 2} {
		f = newFixture(t, payloads, "body=json_array", fmt.Sprint("batch_bytes=", limit))
		if f.send(ins("a"), ins("b")); len(f.bodies()) != requests {
			t.Errorf("with a limit of %d the bodies are %q", limit, f.bodies())
		}
	}

	f = newFixture(t, payloads, "body=json_lines", "op_field=_op", "compression=gzip")
	f.send(ins("a"))
	unpacked, err := gzip.NewReader(strings.NewReader(f.bodies()[0]))
	must(t, err)
	text, err := io.ReadAll(unpacked)
	must(t, err)
	want(t, append(f.headers("Content-Encoding"), string(text)), "gzip", `{"_op":"Insert","payload":"a"}`+"\n")
}

func TestAChangelogHasEveryOldRow(t *testing.T) {
	for changelog, lines := range map[string]int{"false": 3, "true": 4} {
		f := newFixture(t, keyed, "changelog="+changelog)
		f.send(from(1, "a"), to(2, "a"), from(2, "b"), to(3, "b"))
		if got := strings.Count(f.bodies()[0], "\n"); got != lines {
			t.Errorf("with changelog = %s the body is %s", changelog, f.bodies())
		}
	}
}

func TestConcurrentRequestsKeepEachKeyInOrder(t *testing.T) {
	f := newFixture(t, keyed, "concurrent_requests=4", "batch_size=3")
	var mu sync.Mutex
	var allThere sync.WaitGroup
	allThere.Add(4)
	applied := map[int][]string{}
	f.answer = func(w http.ResponseWriter, r received, n int) {
		if n < 4 {
			allThere.Done()
			allThere.Wait()
		}
		mu.Lock()
		defer mu.Unlock()
		if n%7 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for line := range strings.Lines(r.body) {
			var row struct {
				ID int
				V  string
			}
			_ = json.Unmarshal([]byte(line), &row)
			applied[row.ID] = append(applied[row.ID], row.V)
		}
	}
	var changes []suite.Change
	for _, v := range []string{"1", "2", "3"} {
		for id := range 100 {
			changes = append(changes, ins(id, v))
		}
	}
	f.send(changes...)
	for id := range 100 {
		want(t, applied[id], "1", "2", "3")
	}
}

func TestPropertiesThatDoNotFit(t *testing.T) {
	for _, c := range []struct {
		schema            batch.Schema
		properties, words string
	}{
		{keyed, "url=", `either the property "url"`},
		{suite.Columns("payload varchar, url varchar"), "", `either the property "url"`},
		{keyed, "url=example.com/hush", "not an http or https URL"},
		{keyed, "body=payload", `the sink has "id"`},
		{suite.Columns("n int32"), "body=payload", "must be varchar"},
		{suite.Columns("payload varchar key"), "body=payload", "append-only"},
		{payloads, "batch_size=2", "only jsonb payloads"},
		{payloads, "op_field=op", "no place"},
		{keyed, "op_field=v", "has the name of a column"},
		{keyed, "header.a(b=1", "no header's name"},
		{keyed, "header.a=1\r\nb:hush", "control character"},
		{keyed, "content_type=a\nb", "control character"},
		{keyed, "header.idempotency-key=same", "sets that header itself"},
		{keyed, "header.Content-Length=0", "sets that header itself"},
		{keyed, "header.Authorization=hush username=me", "sets that header itself"},
		{keyed, "idempotency.header=Content-Type", "cannot be the header"},
		{keyed, "hmac.secret=whsec_hush!", "not base64"},
		{keyed, "oauth2.client_id=me", "oauth2.token_url"},
		{keyed, "ssl.root.cert=-----BEGIN", "would not use TLS"},
	} {
		f := newFixture(t, c.schema, strings.FieldsFunc(c.properties, func(r rune) bool { return r == ' ' })...)
		err := f.host.Validate()
		if suite.WantError(t, err, abi.InvalidConfig, c.words); strings.Contains(err.Error(), "hush") {
			t.Errorf("an error shows a secret: %v", err)
		}
	}
}

func TestValidationConnectsAndPostsNothing(t *testing.T) {
	f := newFixture(t, keyed)
	must(t, f.host.Validate())
	want(t, f.bodies())
	f.server.Close()
	suite.WantError(t, f.host.Validate(), abi.Retryable, "cannot connect")
}
