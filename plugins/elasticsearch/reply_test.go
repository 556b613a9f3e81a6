package main

import (
	"net/http"
	"slices"
	"testing"
)

// FuzzReply checks that the quick reading of a reply accepts nothing that the full one does not.
func FuzzReply(f *testing.F) {
	f.Add([]byte{byte(replace), byte(remove)}, []byte(`{"items":[{"index":{"_index":"i`+updated+`,{"delete":{"_index":"i`+successes[remove][1]+"]}"))
	f.Add([]byte{byte(create)}, []byte(`{"items":[{"create":{"status":409,"error":{"reason":"[a]: version conflict, current version [7]"}}}]}`))
	f.Fuzz(func(t *testing.T, verbs, reply []byte) {
		var actions []*action
		for _, v := range verbs {
			actions = append(actions, &action{verb: verb(int(v) % len(itemNames))})
		}
		refusals, err := readItems(reply, actions, &names{})
		refusals = slices.DeleteFunc(refusals, func(r *refusal) bool { return r == nil })
		if len(actions) > 0 && allSucceeded(reply, actions, &names{}) && (err != nil || len(refusals) > 0) {
			t.Errorf("it passes as a success, but has %v, %v", refusals, err)
		}
		for _, r := range refusals {
			if r.storedVersion() > 9e18 {
				t.Errorf("%v names a version that nothing can follow", r)
			}
		}
	})
}

func TestTheServersSuccessesAreReadQuickly(t *testing.T) {
	f := newFixture(t, idAndV)
	var actions []*action
	for _, step := range []struct {
		verb verb
		id   string
	}{{create, "a"}, {replace, "a"}, {replace, "b"}, {merge, "b"}, {merge, "c"}, {remove, "d"}, {remove, "e"}} {
		actions = append(actions, &action{verb: step.verb, id: step.id, place: place{index: f.name}, document: []byte(`{"v":1}`)})
	}
	f.do(http.MethodPut, "/@/_doc/d", "{}")
	reply, err := newClient(&config{URL: f.Sink.Properties["url"]}).send(t.Context(), http.MethodPost, bulkPath, "application/x-ndjson", appendActions(nil, actions, 9, 0))
	if err != nil || !allSucceeded(reply, actions, &names{}) {
		t.Errorf("the reply is %s, %v", reply, err)
	}
}
