package pipelines

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func committedValues(t *testing.T, topic *kafkaserver.Topic) (values []string) {
	records, err := kafkaserver.Committed(t.Context(), topic.Client, topic.Name)
	must(t, err)
	for _, record := range records {
		values = append(values, string(record.Value))
	}
	return values
}

// The sink's properties are named as the source's are.
var intoTopic = fromTopic

func TestATopicIsCopiedExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	from, to, j := kafkaserver.NewTopic(t, kafkaPartitions), kafkaserver.NewTopic(t, 3), newJob(t)
	r, sent := rand.New(rand.NewPCG(3, 3)), []string(nil)
	next := func() *kgo.Record {
		sent = append(sent, fmt.Sprintf(`{"n":%d}`, len(sent)))
		return &kgo.Record{Partition: r.Int32N(kafkaPartitions), Value: []byte(sent[len(sent)-1])}
	}
	stop := keepProducing(t, from, next)
	j.Define(fromTopic(from), intoTopic(to), "parallelism=2").KillRepeatedly(3, 6, func() int { return len(committedValues(t, to)) })
	stop()
	j.Define(fromTopic(from, toTheEnd), intoTopic(to), "parallelism=2").Run()
	wantSame(t, "the records", committedValues(t, to), sent)

	newJob(t).Define(fromTopic(from), intoTopic(from)).Fail("the sink's target is what the source reads")
}

func TestAnOutageBeyondTheTransactionsTimeoutLosesNothing(t *testing.T) {
	t.Parallel()
	topic, j := kafkaserver.NewTopic(t, 1), newJob(t)
	j.Define(props{"connector": "file", "path": j.Write("in.csv", "n\n1\n2\n")}, intoTopic(topic, "properties.transaction.timeout.ms=5000"))
	j.Env = []string{"SINKHOST_FAULT=kill after-prepare 1"}
	j.Exit(j.Start(), -1)
	rig.Eventually(t, "the broker aborts the transaction", func() bool {
		open, err := topic.Admin.DescribeProducers(t.Context(), map[string]map[int32]struct{}{topic.Name: {0: {}}})
		producers := open.SortedProducers()
		return err == nil && len(producers) == 1 && producers[0].CurrentTxnStartOffset < 0
	})
	log := j.Run()
	if values := committedValues(t, topic); !slices.Equal(values, []string{`{"n":1}`, `{"n":2}`}) {
		t.Errorf("the topic has %q", values)
	}
	rig.WantWords(t, log, "properties.transaction.timeout.ms", "read again")
}
