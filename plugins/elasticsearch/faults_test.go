package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	three       = []suite.Change{ins(1, "a"), ins(2, "b"), ins(3, "c")}
	threeStored = []string{`1 {"id":1,"v":"a"}`, `2 {"id":2,"v":"b"}`, `3 {"id":3,"v":"c"}`}
)

const idAndV = "id int32 key, v varchar"

func TestOnlyTheItemWith429IsSentAgain(t *testing.T) {
	f := newFixture(t, idAndV)
	requests := f.intercept(func(n int, e *exchange) {
		if n > 1 && (len(e.items) != 1 || !strings.Contains(e.items[0], `"v":"b"`)) {
			t.Errorf("request %d has %q", n, e.items)
		}
		e.refuse(only(map[int]int{1: 1, 4: -1}[n], http.StatusTooManyRequests))
	})
	f.send(three...)
	if f.want(threeStored...); requests() != 4 {
		t.Errorf("there were %d requests", requests())
	}
}

func TestNoDeliveryWithoutASuccessForEachItem(t *testing.T) {
	body := func(text string) func(*exchange) { return func(e *exchange) { fmt.Fprint(e, text) } }
	status := func(code int) func(*exchange) {
		return func(e *exchange) {
			e.Header().Set("Location", "/")
			http.Error(e, "Authorization: hunter2", code)
		}
	}
	last := func(code int) func(*exchange) { return func(e *exchange) { e.refuse(only(len(e.items)-1, code)) } }
	const created = `{"index":{"_index":"i` + created
	f := newFixture(t, idAndV, "retry.max=2")
	for name, c := range map[string]struct {
		answer func(*exchange)
		kind   abi.ErrorKind
		words  string
	}{
		"item 429":        {last(429), abi.OutcomeUnknown, `document "3"`},
		"item 503":        {last(503), abi.OutcomeUnknown, "503"},
		"item 400":        {last(400), abi.BadData, "by the test"},
		"item 403":        {last(403), abi.TargetMismatch, "403"},
		"item 404":        {last(404), abi.TargetMismatch, "404"},
		"too few items":   {body(`{"errors":false,"items":[` + created + "," + created + `]}`), abi.OutcomeUnknown, "has 2 items"},
		"too many items":  {body(`{"items":[` + strings.Repeat(created+",", 3) + created + `]}`), abi.OutcomeUnknown, "has 4 items"},
		"other actions":   {body(`{"items":[{"delete":{"status":200}},{},{}]}`), abi.OutcomeUnknown, "no status"},
		"no items":        {body(`{"errors":false}`), abi.OutcomeUnknown, "no bulk reply"},
		"a page":          {body(`<html>Welcome</html>`), abi.OutcomeUnknown, "no bulk reply"},
		"nothing":         {body(""), abi.OutcomeUnknown, "no bulk reply"},
		"cut":             {(*exchange).cut, abi.OutcomeUnknown, "no reply"},
		"redirect":        {status(302), abi.TargetMismatch, "302"},
		"a proxy's 400":   {status(400), abi.TargetMismatch, "400"},
		"request 401":     {status(401), abi.InvalidConfig, "401"},
		"request 429":     {status(429), abi.Retryable, "429"},
		"a gateway's 504": {status(504), abi.OutcomeUnknown, "504"},
	} {
		f.intercept(func(_ int, e *exchange) { c.answer(e) })
		err := f.try(three...)
		t.Run(name, func(t *testing.T) {
			if suite.WantError(t, err, c.kind, c.words); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error shows the reply's body: %v", err)
			}
		})
	}
}

func TestUnreachable(t *testing.T) {
	f := newFixture(t, idAndV, "retry.max=1")
	front := guard(t, f.server.Address, nil, 0)
	f.set("url="+front.URL+"/search", "api_key="+apiKey)
	rig.Must(t, f.open())
	front.Close()
	// The first attempt may go into the connection that has just been closed.
	if err := f.try(three...); abi.KindOf(err) != abi.OutcomeUnknown {
		suite.WantError(t, err, abi.Retryable, "cannot connect")
	}
	suite.WantError(t, f.Validate(), abi.Retryable, "cannot connect")
	f.want()
}

func TestTimeout(t *testing.T) {
	f, release := newFixture(t, idAndV, "retry.max=0", "request_timeout=2s"), make(chan struct{})
	f.intercept(func(int, *exchange) { <-release })
	defer close(release)
	suite.WantError(t, f.try(three...), abi.OutcomeUnknown, "no reply")
}

func TestRetryAfterIsRead(t *testing.T) {
	f := newFixture(t, idAndV)
	f.intercept(func(_ int, e *exchange) {
		e.Header().Set("Retry-After", "7")
		e.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := newClient(&config{URL: f.Sink.Properties["url"]}).send(t.Context(), http.MethodPost, bulkPath, "application/x-ndjson", nil)
	if wait := refusalIn(err).retryAfter; wait != 7*time.Second {
		t.Errorf("%v asks for a wait of %v", err, wait)
	}
}

func TestTheServersOwn429(t *testing.T) {
	f := newFixture(t, idAndV)
	f.do(http.MethodPut, "/@", `{"settings": {"index.blocks.read_only_allow_delete": true}}`)
	requests := f.intercept(func(n int, e *exchange) {
		if n == 3 {
			f.do(http.MethodPut, "/@/_settings", `{"index.blocks.read_only_allow_delete": null}`)
		}
		e.pass()
	})
	f.send(three...)
	if f.want(threeStored...); requests() != 3 {
		t.Errorf("there were %d requests", requests())
	}
}

func large(n, size int) (rows []suite.Change) {
	for id := range n {
		rows = append(rows, ins(id, strings.Repeat("x", size)))
	}
	return rows
}

func TestRequestsThatAreTooLargeAreSplit(t *testing.T) {
	f := newFixture(t, idAndV, "batch_size_kb=100000")
	f.do(http.MethodPut, "/@", `{"mappings": {"enabled": false}}`)
	f.SetAside = true
	f.send(append(large(10, 1<<20), ins(10, strings.Repeat("x", 9<<20)))...) // the server takes 8 MiB
	if f.wantRejected(1); len(f.documents()) != 10 || !strings.Contains(f.Rejected()[0].Reason, "413") {
		t.Errorf("%d documents are stored, and one is refused with %q", len(f.documents()), f.Rejected()[0].Reason)
	}
}

func TestRequestsThatTripTheBreakerAreSplit(t *testing.T) {
	f := newFixture(t, idAndV)
	const setting = `{"transient": {"network.breaker.inflight_requests.limit": %s}}`
	f.do(http.MethodPut, "/_cluster/settings", fmt.Sprintf(setting, `"100kb"`))
	defer f.do(http.MethodPut, "/_cluster/settings", fmt.Sprintf(setting, "null"))
	if f.send(large(20, 10_000)...); len(f.documents()) != 20 {
		t.Errorf("%d documents are stored", len(f.documents()))
	}
}

func TestALostReplyDoublesNoAppendedRow(t *testing.T) {
	f := newFixture(t, "v varchar")
	requests := f.intercept(func(n int, e *exchange) {
		if n > 1 {
			e.pass()
			return
		}
		f.apply(e.items[:2]...)
		e.cut()
	})
	f.send(ins("same"), ins("same"), ins("same"))
	if got := f.documents(); len(got) != 3 || requests() != 2 {
		t.Errorf("%d requests stored %q", requests(), got)
	}
}

func TestARequestThatArrivesLateUndoesNothing(t *testing.T) {
	f := newFixture(t, idAndV, "retry.max=0")
	f.send(ins(3, "first"))
	var late []string
	f.intercept(func(n int, e *exchange) {
		if n > 1 {
			e.pass()
			return
		}
		late = e.items
		e.cut()
	})
	old := []suite.Change{ins(1, "old"), ins(2, "old"), del(3, "first")}
	suite.WantError(t, f.try(old...), abi.OutcomeUnknown)
	f.send(old...)
	f.send(ins(1, "new"), del(2, "old"), ins(3, "new"))
	f.apply(late...)
	f.want(`1 {"id":1,"v":"new"}`, `3 {"id":3,"v":"new"}`)
}

func TestAVersionFromAFasterClockLosesNoWrite(t *testing.T) {
	f := newFixture(t, idAndV)
	for id, ahead := range []time.Duration{time.Hour, 1000 * time.Hour} {
		f.do(http.MethodPut, fmt.Sprintf("/@/_doc/%d?version_type=external&version=%d", id, time.Now().Add(ahead).UnixMicro()), `{}`)
	}
	f.send(ins(0, "new"), del(1, nil))
	f.want(`0 {"id":0,"v":"new"}`)
}

// TestChangesUnderFaults moves few keys between indices and shards, in concurrent requests that meet every passing fault.
func TestChangesUnderFaults(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar, route varchar, v int32", "index=", "index_column=place", "index_pattern=@*",
		"routing_column=route", "batch_num_messages=4", "retry.max=30")
	for _, index := range []string{"a", "b"} {
		f.do(http.MethodPut, "/@"+index, `{"settings": {"number_of_shards": 2}}`)
	}
	random, faults := rand.New(rand.NewPCG(11, 1)), rand.New(rand.NewPCG(11, 2))
	var late []string
	fired := map[int]bool{}
	f.intercept(func(_ int, e *exchange) {
		fault := faults.IntN(10)
		switch fired[min(fault, 4)] = true; fault {
		case 0:
			e.WriteHeader(http.StatusTooManyRequests)
		case 1:
			f.apply(e.items...)
			e.cut()
		case 2:
			late = append(late, e.items...)
			e.cut()
		case 3:
			e.pass()
			f.apply(late...)
		default:
			e.refuse(func(int) int { return []int{429, 0, 0, 0}[faults.IntN(4)] })
		}
	})
	model := map[int][]any{}
	for round := range 5 {
		var changes []suite.Change
		for n := range 40 {
			id := random.IntN(16)
			old, row := model[id], []any{id, f.name + []string{"a", "b"}[random.IntN(2)], fmt.Sprint("r", random.IntN(3)), 100*round + n}
			switch model[id] = row; {
			case old == nil || n%4 == 0:
				changes = append(changes, ins(row...))
			case n%4 == 1:
				changes = append(changes, del(old...))
				delete(model, id)
			default:
				changes = append(changes, from(old...), to(row...))
			}
		}
		f.send(changes...)
		var want []string
		for id, row := range model {
			want = append(want, fmt.Sprintf(`%s/%s/%d {"id":%[3]d,"route":"%[2]s","v":%[4]d}`, strings.TrimPrefix(row[1].(string), f.name), row[2], id, row[3]))
		}
		f.want(want...)
	}
	if len(fired) != 5 {
		t.Errorf("only the faults %v fired", fired)
	}
}
