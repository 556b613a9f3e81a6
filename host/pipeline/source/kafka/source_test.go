package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/sourcetest"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
)

func TestMain(m *testing.M) { os.Exit(kafkaserver.Main(m.Run)) }

const unbounded = "scan.bounded.mode=unbounded"

// reader is a bounded source of a topic, with further properties as NAME=VALUE.
func reader(t *testing.T, topic *kafkaserver.Topic, more ...string) *sourcetest.Pipeline {
	t.Helper()
	return readerAt(t, topic.Server.Address, topic.Name, more...)
}

func readerAt(t *testing.T, servers, topic string, more ...string) *sourcetest.Pipeline {
	t.Helper()
	given := map[string]string{propertyServers: servers, "topic": topic, "scan.bounded.mode": "latest-offset"}
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, "=")
		given[name] = value
	}
	return sourcetest.New(t, Kind, given)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect runs a bounded source to its end, and compares what that adds to its events.
func expect(t *testing.T, p *sourcetest.Pipeline, want ...string) {
	t.Helper()
	before := len(p.Events())
	check(t, p.Run(t.Context()))
	if got := p.Events()[before:]; !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func fails(t *testing.T, err error, kind abi.ErrorKind, parts ...string) {
	t.Helper()
	if err == nil || abi.KindOf(err) != kind || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got the %s error %v\nwant a %s one with %q", abi.KindOf(err), err, kind, parts)
	}
}

func numbered(from, to int) (values []string) {
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprintf(`{"n":%d}`, n))
	}
	return values
}

func inserts(values []string) (events []string) {
	for _, value := range values {
		events = append(events, "Insert "+value)
	}
	return events
}

func lag(t *testing.T, p *sourcetest.Pipeline) map[string]int64 {
	t.Helper()
	s, err := p.Open(t.Context())
	check(t, err)
	defer s.Close()
	progress, err := s.Progress(t.Context(), p.Positions())
	check(t, err)
	return progress.Lag
}

var errCrash = errors.New("crash")

func TestEachRecordOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		topic := kafkaserver.NewTopic(t, 3, kgo.ProducerBatchCompression(codec))
		const each = 400
		var records []*kgo.Record
		for n := range 3 * each { // more than is decompressed from one answer
			records = append(records, &kgo.Record{Partition: int32(n / each), Value: fmt.Appendf(nil, `{"n":%d%*s}`, n, 10_000, "")})
		}
		topic.Produce(records...)
		p, crashes := reader(t, topic, "columns=n int"), 0
		p.Marked = func() error { return errCrash }
		for err := p.Run(t.Context()); err != nil; err = p.Run(t.Context()) {
			if crashes++; !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
		}
		got := p.Events()
		slices.SortStableFunc(got, func(a, b string) int { return number(a)/each - number(b)/each })
		if !slices.Equal(got, inserts(numbered(0, 3*each))) || crashes < 2 {
			t.Errorf("%v: %d rows through %d crashes are not each record in its partition's order", codec, len(got), crashes)
		}
		if usage := p.Env.Account.Usage(); usage[quota.Memory].Used != 0 {
			t.Errorf("%d bytes are still charged", usage[quota.Memory].Used)
		}
	}
}

func number(event string) (n int) {
	_, _ = fmt.Sscanf(event, `Insert {"n":%d}`, &n)
	return n
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1, kgo.TransactionalID(t.Name()))
	end := func(how kgo.TransactionEndTry, stable int64) {
		check(t, topic.Client.EndTransaction(t.Context(), how))
		for at := int64(0); at < stable; time.Sleep(10 * time.Millisecond) { // the marker is written after the answer
			offsets, err := topic.Admin.ListCommittedOffsets(t.Context(), topic.Name)
			check(t, err)
			at = offsets[topic.Name][0].Offset
		}
	}
	begin := func(values ...string) {
		check(t, topic.Client.BeginTransaction())
		topic.Values(0, values...)
	}
	begin(numbered(0, 2)...)
	end(kgo.TryCommit, 3)
	begin(`{"aborted":true}`)
	end(kgo.TryAbort, 5)
	begin(`{"n":2}`)

	p, endless := reader(t, topic), reader(t, topic, unbounded)
	if got := lag(t, endless); got["0"] != 5 {
		t.Errorf("the lag is %v before reading, want 5", got)
	}
	expect(t, p, inserts(numbered(0, 2))...)
	endless.Marked = func() error { return errCrash }
	if err := endless.Run(t.Context()); !errors.Is(err, errCrash) || !slices.Equal(endless.Events(), p.Events()) {
		t.Errorf("the endless read gave %v, %v", endless.Events(), err)
	}
	if got := lag(t, endless); !maps.Equal(got, map[string]int64{"0": 0}) {
		t.Errorf("the lag is %v after the aborted transaction, want 0", got)
	}
	end(kgo.TryCommit, 7)
	expect(t, p, `Insert {"n":2}`)
}

func TestBoundedReadEndsAtTheOffsetsOfItsStart(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 2)
	p := reader(t, topic)
	expect(t, p)
	topic.Values(1, `{"n":0}`)
	p.Env.Sink.Describe = func(context.Context) (*batch.Schema, error) {
		topic.Values(1, `{"n":1}`) // once the ends are known
		return nil, nil
	}
	expect(t, p, `Insert {"n":0}`)
	expect(t, p, `Insert {"n":1}`)
}

func TestStartOffsetsAreStoredOnce(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 2)
	at := func(partition int32, n, millis int64) *kgo.Record {
		return &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"n":%d}`, n), Timestamp: time.UnixMilli(millis)}
	}
	topic.Produce(at(0, 0, 1000), at(0, 1, 2000), at(1, 2, 1999))
	latest, timed, noSnapshot, checked := reader(t, topic, propertyMode+"=latest"), reader(t, topic, propertyMillis+"=2000"), reader(t, topic), reader(t, topic)
	noSnapshot.Env.Sink.Snapshot, checked.Env.Check = false, true
	for _, p := range []*sourcetest.Pipeline{latest, timed, noSnapshot, checked} {
		lag(t, p) // opens it, and reads nothing
	}
	if len(checked.Positions()) > 0 {
		t.Errorf("a check stored %v", checked.Positions())
	}
	topic.Produce(at(1, 3, 1500))
	expect(t, latest, `Insert {"n":3}`)
	expect(t, noSnapshot, `Insert {"n":3}`)
	expect(t, timed, `Insert {"n":1}`, `Insert {"n":3}`)
}

func TestNewPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	p := reader(t, topic, unbounded, propertyMode+"=latest", "columns=n int")
	s, err := p.Open(t.Context())
	check(t, err)
	defer s.Close()
	_, err = topic.Admin.CreatePartitions(t.Context(), 1, topic.Name)
	check(t, err)
	topic.Await(2)
	topic.Values(1, `{"n":0}`)
	if plan, err := s.Plan(t.Context(), p.Positions()); err != nil || !slices.Equal(plan.Partitions, []string{"0", "1"}) || plan.Refresh == 0 {
		t.Errorf("the plan is %v, %v", plan, err)
	}
	p.Env.Properties["scan.bounded.mode"] = "latest-offset"
	expect(t, p, `Insert {"n":0}`)
}

func TestOpenWaitsForTheFirstRecord(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	p, asked, done := reader(t, topic, unbounded), make(chan struct{}), make(chan error)
	p.Env.Sink.Describe = func(context.Context) (*batch.Schema, error) {
		close(asked)
		return nil, nil
	}
	p.Marked = func() error { return errCrash }
	go func() { done <- p.Run(t.Context()) }()
	<-asked
	topic.Values(0, `{"n":0}`)
	if err := <-done; !errors.Is(err, errCrash) || !slices.Equal(p.Events(), inserts(numbered(0, 1))) {
		t.Errorf("got %v, %v", p.Events(), err)
	}
}

func TestNewFieldWidensTheColumns(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	plainRows := numbered(0, sampleOffsets+10)
	topic.Values(0, append(plainRows, `{"n":-1,"price":1.10}`, `{"N":-2}`)...)
	p := reader(t, topic)
	if err := p.Run(t.Context()); !errors.Is(err, source.ErrReopen) || !slices.Equal(p.Events(), inserts(plainRows)) {
		t.Fatalf("got %d rows, %v", len(p.Events()), err)
	}
	expect(t, p, `Insert {"n":-1,"price":"1.10"}`, `Insert {"n":-2,"price":null}`)
	topic.Values(0, `{"n":-3}`)
	expect(t, p, `Insert {"n":-3,"price":null}`)
}

func TestTargetGivesItsTypesAndKeepsItsDefaults(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	topic.Values(0, `{"orderId":"7","day":"2024-02-29","ab":1,"extra":true}`)
	p, target := reader(t, topic), declare(t, "serial bigint, order_id int, day date, ab int, a_b int, loaded_at timestamptz")
	p.Env.Sink.Describe = func(context.Context) (*batch.Schema, error) { return target, nil }
	expect(t, p, `Insert {"order_id":7,"day":"2024-02-29","ab":1,"a_b":null,"extra":true}`)

	topic.Values(0, `{"order_id":7.5}`)
	fails(t, p.Run(t.Context()), abi.BadData, `partition 0, offset 1: field "order_id": "7.5" is not a value of type int32`)
	target.Columns[1].Kind = batch.Decimal
	expect(t, p, `Insert {"order_id":"7.5","day":null,"ab":null,"a_b":null,"extra":null}`)
}

func TestBadRecords(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	topic.Values(0, `not json`)
	fails(t, reader(t, topic).Run(t.Context()), abi.BadData, "no record to learn the columns from", "offset 0")
	topic.Produce(record(`=> {"n":1}`), record(`=>`), record(`=> {"":1}`), record(`=> {"n":2}`))

	place := fmt.Sprintf("Reject topic %q, partition 0, offset ", topic.Name)
	p := reader(t, topic)
	p.DeadLetters = true
	expect(t, p, place+"0: it is not valid JSON at byte 2: invalid character 'o' in literal null (expecting 'u')", `Insert {"n":1}`,
		place+"2: it has no value; if that means a delete, set the source's format to upsert",
		place+"3: a field has an empty name, which no column can have", `Insert {"n":2}`)

	strict := reader(t, topic)
	check(t, strict.SetOffsets(t.Context(), map[string]string{"0": "1"}))
	fails(t, strict.Run(t.Context()), abi.BadData, "offset 2")
	check(t, strict.SetOffsets(t.Context(), map[string]string{"0": "4"}))
	if check(t, strict.Run(t.Context())); !slices.Equal(strict.Events(), inserts(numbered(1, 3))) {
		t.Errorf("stepping over the bad records gave %v", strict.Events())
	}
}

func schemaOf(t *testing.T, p *sourcetest.Pipeline) string {
	t.Helper()
	s, err := p.Open(t.Context())
	check(t, err)
	defer s.Close()
	return fmt.Sprint(s.Tables()[0].Schema, " ", s.Tables()[0].Changes)
}

func TestUpsertKeys(t *testing.T) {
	t.Parallel()
	objects, bare := kafkaserver.NewTopic(t, 1), kafkaserver.NewTopic(t, 1)
	objects.Produce(record(`{"id":"2"} =>`), record(`{"id":1} => {"v":"a"}`), record(`{"id":1} =>`))
	p := reader(t, objects, "format=upsert")
	if got, want := schemaOf(t, p), "{[id int64 v varchar] [0]} upsert"; got != want {
		t.Errorf("the table is %s, want %s", got, want)
	}
	expect(t, p, `Delete {"id":2,"v":null}`, `Insert {"id":1,"v":"a"}`, `Delete {"id":1,"v":null}`)
	p = reader(t, objects, "format=upsert")
	p.Env.Sink.Key = []string{"di"}
	fails(t, p.Run(t.Context()), abi.InvalidConfig, `the column "di", which is not among`)

	bare.Produce(record(`007 => {"v":1}`), record(`007 =>`))
	p = reader(t, bare, "format=upsert")
	fails(t, p.Run(t.Context()), abi.InvalidConfig, "set the sink's primary_key")
	p.Env.Sink.Key = []string{"code"}
	expect(t, p, `Insert {"v":1,"code":"007"}`, `Delete {"v":null,"code":"007"}`)
}

func TestDebeziumTopic(t *testing.T) {
	t.Parallel()
	records := func() []*kgo.Record {
		return []*kgo.Record{
			record(envelope("r", named("time.Date"), "null")), record(envelope("u", named("time.Date"), "1")),
			record(`{"id":1} => {"op":"d","before":{"id":1}}`), record(`{"id":1} =>`), record(`=> {"op":"t"}`),
		}
	}
	one, two := kafkaserver.NewTopic(t, 1), kafkaserver.NewTopic(t, 2)
	one.Produce(records()...)
	p := reader(t, one, "format=debezium")
	if got, want := schemaOf(t, p), "{[id int32 v date] [0]} upsert"; got != want {
		t.Errorf("the table is %s, want %s", got, want)
	}
	expect(t, p, `Insert {"id":1,"v":null}`, `Insert {"id":1,"v":"1970-01-02"}`, `Delete {"id":1,"v":null}`, "Alter "+abi.Alteration{Truncate: true}.String())
	two.Produce(records()...)
	fails(t, reader(t, two, "format=debezium").Run(t.Context()), abi.BadData, "offset 4: it truncates the table")
}
