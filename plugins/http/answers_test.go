package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/suite"
)

// This is field case 14.
func TestARedirectIsNoDelivery(t *testing.T) {
	for _, status := range []int{301, 302, 303, 304, 307, 308} {
		f := newFixture(t, keyed)
		f.host.SetAside = true
		f.answer = func(w http.ResponseWriter, r received, _ int) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r.Request, "/login?next=hush", status)
			}
		}
		err := f.try(ins(1, "a"), ins(2, "b"))
		suite.WantError(t, err, abi.TargetMismatch, fmt.Sprint(status), "no delivery")
		if len(f.bodies()) != 1 || strings.Contains(err.Error(), "hush") {
			t.Errorf("after %d the requests are %q, and the error is %v", status, f.bodies(), err)
		}
	}
}

func TestWhatIsSentAgain(t *testing.T) {
	for _, c := range []struct {
		statuses []int
		requests int
		kind     abi.ErrorKind
	}{
		{[]int{204}, 1, ""},
		{[]int{408, 425, 429, 500, 502}, 6, ""},
		{[]int{0, 503, 504}, 4, ""},
		{[]int{0, 409}, 3, ""},
		{[]int{409}, 1, abi.TargetMismatch},
		{[]int{503, 403}, 2, abi.TargetMismatch},
		{[]int{401}, 1, abi.TargetMismatch},
		{[]int{404}, 1, abi.TargetMismatch},
		{[]int{501}, 1, abi.TargetMismatch},
		{[]int{0, 0, 0, 0, 0, 0}, 6, abi.OutcomeUnknown},
	} {
		f := newFixture(t, payloads)
		f.answerWith(c.statuses...)
		err := f.try(ins("a"))
		if c.kind == "" {
			must(t, err)
		} else if suite.WantError(t, err, c.kind); strings.Contains(err.Error(), "hush") {
			t.Errorf("an error shows the URL: %v", err)
		}
		want(t, f.bodies(), slices.Repeat([]string{"a"}, c.requests)...)
		if keys := slices.Compact(f.headers("Idempotency-Key")); len(keys) != 1 || keys[0] == "" {
			t.Errorf("the attempts of one request have the keys %q", keys)
		}
	}
}

func TestEqualRowsAndWritersNeverShareAKey(t *testing.T) {
	f := newFixture(t, payloads, "idempotency.header=x-request-id")
	f.send(ins("same"), ins("same"))
	f.send(ins("same"), ins("same"))
	if keys := slices.Compact(slices.Sorted(slices.Values(f.headers("X-Request-Id")))); len(keys) != 4 {
		t.Errorf("the keys are %q", keys)
	}
	f = newFixture(t, payloads, "idempotency.header=")
	f.send(ins("a"))
	want(t, f.headers("Idempotency-Key"), "")
}

func TestARequestThatTimesOutIsSentAgainBeforeTheNext(t *testing.T) {
	f := newFixture(t, payloads, "timeout=300ms", "retry.max=20")
	f.answer = func(_ http.ResponseWriter, r received, n int) {
		if n == 0 {
			<-r.Context().Done()
		}
	}
	f.send(ins("a"), ins("b"))
	if bodies := f.bodies(); !slices.Equal(bodies[:2], []string{"a", "a"}) || !slices.Equal(slices.Compact(bodies), []string{"a", "b"}) {
		t.Errorf("the bodies are %q", f.bodies())
	}
}

func TestRetryAfter(t *testing.T) {
	f := newFixture(t, payloads, "retry.max_wait=1m")
	var asked time.Time
	f.answer = func(w http.ResponseWriter, _ received, n int) {
		switch n {
		case 0:
			asked = time.Now()
			w.Header().Set("Retry-After", "1")
		case 1:
			if waited := time.Since(asked); waited < time.Second {
				t.Errorf("the request came again after %s", waited)
			}
			w.Header().Set("Date", "Sun, 06 Nov 1994 08:00:00 GMT")
			w.Header().Set("Retry-After", "Sun, 06 Nov 1994 09:00:00 GMT")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}
	suite.WantError(t, f.try(ins("a")), abi.Exhausted, "429", "1h0m0s", "retry.max_wait")
}

func TestRowsThatTheEndpointRefuses(t *testing.T) {
	f := newFixture(t, keyed, "body=json_array")
	var stored []string
	f.answer = func(w http.ResponseWriter, r received, _ int) {
		switch {
		case len(r.body) > 100:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		case strings.Contains(r.body, "bad"):
			http.Error(w, "v is\nnot good", http.StatusUnprocessableEntity)
		default:
			stored = append(stored, strings.Trim(r.body, "[]"))
		}
	}
	changes := []suite.Change{ins(1, "a"), ins(2, "b"), ins(3, "bad"), ins(4, "d"), from(1, "a"), to(1, "bad"), ins(5, "e")}
	suite.WantError(t, f.try(changes...), abi.BadData, "id=3", "422", `v is\nnot good`)
	stored, f.host.SetAside = nil, true
	f.send(changes...)
	want(t, []string{strings.Join(stored, ",")}, `{"op":"Insert","id":1,"v":"a"},{"op":"Insert","id":2,"v":"b"},{"op":"Insert","id":4,"v":"d"},{"op":"Insert","id":5,"v":"e"}`)
	var rejected []string
	for _, r := range f.host.Rejected() {
		rejected = append(rejected, fmt.Sprint(r.Values))
	}
	want(t, rejected, "[3 bad]", "[1 a]", "[1 bad]")
}
