package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// exchange is a bulk request on its way to the real server. Each item is an action's lines.
type exchange struct {
	http.ResponseWriter
	f     *fixture
	items []string
}

// intercept puts a proxy before the server that hands it each bulk request, one at a time, numbered from 1.
func (f *fixture) intercept(handle func(n int, e *exchange)) (requests func() int) {
	var mu sync.Mutex
	var n int
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.server.Address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/_bulk" {
			forward.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		e := &exchange{ResponseWriter: w, f: f}
		open := false
		for line := range strings.Lines(string(body)) {
			if open {
				e.items[len(e.items)-1], open = e.items[len(e.items)-1]+line, false
			} else {
				e.items, open = append(e.items, line), !strings.HasPrefix(line, `{"delete"`)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		n++
		handle(n, e)
	}))
	f.t.Cleanup(front.Close)
	f.set("url=" + front.URL)
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return n
	}
}

// apply gives items to the server, and returns those of its reply.
func (f *fixture) apply(items ...string) []json.RawMessage {
	var reply struct{ Items []json.RawMessage }
	if len(items) > 0 {
		if err := f.server.Do(http.MethodPost, bulkPath, strings.Join(items, ""), &reply); err != nil {
			f.t.Error(err)
		}
	}
	return reply.Items
}

// pass lets the server answer.
func (e *exchange) pass() { e.refuse(func(int) int { return 0 }) }

// refuse answers each item with the status that is given for it, and lets the server answer those that get 0.
func (e *exchange) refuse(statusOf func(item int) int) {
	var passed []string
	var items [][]byte
	for i, item := range e.items {
		if status := statusOf(i); status != 0 {
			name, _, _ := strings.Cut(item, ":")
			items = append(items, fmt.Appendf(nil, `%s:{"status":%d,"error":{"type":"injected_exception","reason":"by the test"}}}`, name, status))
		} else {
			passed, items = append(passed, item), append(items, nil)
		}
	}
	answers := e.f.apply(passed...)
	for i := range items {
		if items[i] == nil && len(answers) > 0 {
			items[i], answers = answers[0], answers[1:]
		}
	}
	fmt.Fprintf(e, `{"items":[%s]}`, bytes.Join(items, []byte(",")))
}

// cut ends the connection without a reply.
func (e *exchange) cut() {
	if conn, _, err := http.NewResponseController(e.ResponseWriter).Hijack(); err == nil {
		_ = conn.Close()
	}
}

// only returns a statusOf for one item.
func only(item, status int) func(int) int {
	return func(i int) int { return map[int]int{item: status}[i] }
}
