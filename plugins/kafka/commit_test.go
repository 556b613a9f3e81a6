package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func (f *fixture) commit(epoch uint64, stages ...abi.Stage) error {
	_, err := f.coordinator().Commit(epoch, stages...)
	return err
}

func (f *fixture) state(stage abi.Stage) string {
	f.t.Helper()
	id := "sinkhost-" + stage.ID
	described, err := kadm.NewClient(f.client).DescribeTransactions(f.t.Context(), id)
	must(f.t, err)
	return described[id].State
}

func TestCommitsOfSeveralWritersAndEpochsRepeat(t *testing.T) {
	f := newFixture(t, 1, unkeyed)
	f.host.Sink.Mode = abi.Coordinated
	must(t, f.host.Validate())
	changes, lines := numbered(4)
	one, two := f.writer(abi.Coordinated), f.writer(abi.Coordinated)
	altered, err := one.Alter(1, abi.Alteration{Add: []batch.Field{batch.Col("new", batch.Int32)}})
	must(t, err)
	stages := []abi.Stage{altered, f.stage(one, 2, changes[0]), f.stage(two, 2, changes[1]), f.stage(one, 3, changes[2])}
	later := f.stage(two, 4, changes[3])
	must(t, one.Close())
	f.want()
	must(t, f.commit(3, stages[:2]...)) // as a call that died on the way
	for range 2 {
		must(t, f.commit(3, stages...))
		f.want(lines[:3]...)
	}
	must(t, f.commit(4, later))
	f.want(lines...)
}

func TestAbortNeedsOnlyTheID(t *testing.T) {
	f := newFixture(t, 1, unkeyed)
	zombie := f.writer(abi.Coordinated)
	must(t, f.write(zombie, ins(1, "aborted")))
	must(t, f.commit(1, f.stage(f.writer(abi.Coordinated), 1, ins(2, "kept"))))
	f.want() // readers wait behind the open transaction
	for range 2 {
		must(t, f.coordinator().Abort(abi.Abort{Stages: []string{zombie.Stage(), strings.Repeat("0", 32)}}))
	}
	suite.WantError(t, f.write(zombie, ins(3, "late")), abi.OutcomeUnknown)
	f.want(`- {"id":2,"v":"kept"}`)
}

func TestExpiredTransactionsFailLoudly(t *testing.T) {
	f := newFixture(t, 1, unkeyed)
	open := func(id int) abi.Stage { return f.stage(f.writer(abi.Coordinated), 1, ins(id, "x")) }
	published, waiting := open(1), open(2)
	must(t, f.commit(1, published))
	f.host.Sink.Properties["properties.transaction.timeout.ms"] = "3000"
	slow := f.writer(abi.Coordinated)
	must(t, f.write(slow, ins(3, "x")))
	expired := open(4)
	rig.Eventually(t, "the broker aborts", func() bool {
		time.Sleep(100 * time.Millisecond)
		return f.state(expired) == "CompleteAbort"
	})
	_, err := slow.Checkpoint(1)
	suite.WantError(t, err, abi.Retryable, "leaves too little")

	suite.WantError(t, f.commit(1, published, waiting, expired), abi.Fatal, "properties.transaction.timeout.ms", "1 of the commit's 3 transactions are published")
	if state := f.state(waiting); state != "Ongoing" {
		t.Errorf("a commit that cannot be undone left another transaction %s", state)
	}
	for range 2 {
		suite.WantError(t, f.commit(1, waiting, expired), abi.BadData, "properties.transaction.timeout.ms", "nothing of the commit is published")
	}
	f.want(`- {"id":1,"v":"x"}`)
}

func TestStagesThatTheBrokersDoNotKnow(t *testing.T) {
	f := newFixture(t, 1, unkeyed)
	good := f.stage(f.writer(abi.Coordinated), 1, ins(1, "x"))
	var metadata staged
	must(t, json.Unmarshal(good.Metadata, &metadata))
	metadata.Transaction.Producer += 1000
	anotherProducer, _ := json.Marshal(metadata)
	for words, metadata := range map[string]string{
		"do not know the transaction sinkhost-gone": `{"format":1,"transaction":{"id":"sinkhost-gone","producer":1,"epoch":0}}`,
		"do not know the transaction":               string(anotherProducer),
		"not in format 1":                           `{"format":2}`,
	} {
		suite.WantError(t, f.commit(1, good, abi.Stage{ID: "other", Epoch: 1, Metadata: []byte(metadata)}), abi.Fatal, words)
	}
	f.want()
	must(t, f.commit(1, good))
	f.want(`- {"id":1,"v":"x"}`)
}

func TestTimeoutAboveTheBrokersLimit(t *testing.T) {
	f := newFixture(t, 1, unkeyed, "properties.transaction.timeout.ms=900001")
	w := f.writer(abi.Coordinated)
	suite.WantError(t, f.write(w, ins(1, "x")), abi.InvalidConfig, "lower properties.transaction.timeout.ms")
	must(t, f.coordinator().Abort(abi.Abort{Stages: []string{w.Stage()}}))
}
