package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const idAndText, idAndV = "id int PRIMARY KEY, v text", "id int32 key, v varchar"

var listOfInts = batch.ListOf(batch.Type{Kind: batch.Int32})

func TestARequestThatArrivesLateUndoesNothing(t *testing.T) {
	f := newFixture(t, idAndText, idAndV, "cassandra.request_timeout_ms=3000")
	p := f.proxy()
	old := []suite.Change{ins(1, "old value"), ins(2, "old value"), del(3, nil)}
	for _, times := range []int{1, attempts} {
		p.hold("old value", times, times == 1) // a timeout, and then lost connections until the writer gives up
		if times == attempts {
			suite.WantError(t, f.try(old...), abi.OutcomeUnknown)
		}
		f.send(old...)
		f.send(ins(1, "new"), del(2, nil), ins(3, "new"))
		if held := p.release(); held != times {
			t.Fatalf("%d requests were held back", held)
		}
		f.want("*", `{"id": 1, "v": "new"}`, `{"id": 3, "v": "new"}`)
	}
}

func TestARepeatedRequestDoublesNoElementOfAList(t *testing.T) {
	f := newFixture(t, idAndText+", l list<int>", idAndV)
	f.add("l", listOfInts)
	p := f.proxy()
	p.hold("twice", 2, false)
	f.send(ins(1, "twice", []any{1, 2}), ins(2, "twice", []any{3}), ins(2, "twice", []any{4}))
	if held := p.release(); held != 2 {
		t.Fatalf("%d requests were held back", held)
	}
	f.want("l", `{"l": [1, 2]}`, `{"l": [4]}`)
}

func TestConnectionsThatEndBetweenCalls(t *testing.T) {
	f := newFixture(t, idAndText, idAndV)
	p := f.proxy()
	for id := range 3 {
		f.send(ins(id, "a"))
		p.cut()
	}
	f.wantCount(3)
}

// TestWritersTakeTurns changes few keys in many concurrent requests, and hands them from writer to writer.
func TestWritersTakeTurns(t *testing.T) {
	f := newFixture(t, idAndText+", l list<int>", idAndV, "cassandra.max_batch_rows=3")
	f.add("l", listOfInts)
	rig.Must(t, f.open())
	other := f.writer
	f.set()
	random, model := rand.New(rand.NewPCG(12, 1)), map[int]int{}
	for round := range 30 {
		var changes []suite.Change
		for n := range []int{1, 300, 2}[round%3] {
			id := random.IntN(4)
			if model[id] = 1000*round + n; random.IntN(3) > 0 {
				changes = append(changes, ins(id, nil, []any{model[id]}))
			} else {
				changes = append(changes, del(id, nil, nil))
				delete(model, id)
			}
		}
		f.send(changes...)
		f.writer, other = other, f.writer
		var want []string
		for id, n := range model {
			want = append(want, fmt.Sprintf(`{"id": %d, "l": [%d]}`, id, n))
		}
		f.want("id, l", want...)
	}
}

func TestClock(t *testing.T) {
	var c clock
	host := time.Unix(1000, 0)
	rig.Must(t, c.set(host, host.Add(30*time.Second), host, time.Minute))
	first := c.take(4)
	if first <= host.Add(30*time.Second+time.Millisecond).UnixMicro() {
		t.Errorf("%d is not after the millisecond that the node was in", first)
	}
	rig.Must(t, c.set(host, host.Add(-30*time.Second), host, time.Minute))
	if next := c.take(1); next != first+4 {
		t.Errorf("after a node that is behind, %d follows the four from %d", next, first)
	}
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		suite.WantError(t, c.set(host, host.Add(skew), host, time.Minute), abi.Retryable, "1h0m0s", "cassandra.max_clock_skew")
	}
	rig.Must(t, c.set(host, host, host.Add(time.Hour), time.Minute)) // a slow reply is no skew
	rig.Must(t, c.set(host, host.Add(time.Hour), host, 0))
}

func TestABatchOfSeveralRuns(t *testing.T) {
	f := newFixture(t, idAndText+", other int", idAndV, "cassandra.max_batch_size=40KiB")
	f.do("INSERT INTO @ (id, other) VALUES (0, 7)")
	changes := []suite.Change{}
	for n := range valuesAtOnce/8 + 1 { // the first run would end between the halves of an update
		changes = append(changes, from(0, nil), to(0, fmt.Sprint(n)))
	}
	f.send(changes...)
	f.want("v, other", fmt.Sprintf(`{"v": "%d", "other": 7}`, valuesAtOnce/8))
}
