package pipelines

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

const kafkaPartitions = 5

func fromTopic(topic *kafkaserver.Topic, more ...string) props {
	return rig.With(props{"connector": "kafka", "properties.bootstrap.server": topic.Server.Address, "topic": topic.Name}, more...)
}

const toTheEnd = "scan.bounded.mode=latest-offset"

// keepProducing writes the records that next makes, until the result is called.
func keepProducing(t *testing.T, topic *kafkaserver.Topic, next func() *kgo.Record) (stop func()) {
	stopping := make(chan struct{})
	var producer sync.WaitGroup
	producer.Go(func() {
		for {
			records := make([]*kgo.Record, 20)
			for i := range records {
				records[i] = next()
			}
			if err := topic.Client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
				t.Error(err)
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		producer.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func TestKafkaArrivesExactlyOnceThroughKills(t *testing.T) {
	for _, target := range []string{"postgres", "fs"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			topic, j := kafkaserver.NewTopic(t, kafkaPartitions), newJob(t)
			sink, arrived := intoFolder(j.Path("out")), func() []string { return fields(t, rig.Lines(t, j.Path("out")), "n", "price") }
			if target == "postgres" {
				db := pgserver.NewDatabase(t)
				db.Exec("CREATE TABLE events (n bigint, price numeric)")
				sink, arrived = intoTable(db, "events"), func() []string { return db.Rows("TABLE events") }
			}
			r, sent := rand.New(rand.NewPCG(1, 1)), []string(nil)
			stop := keepProducing(t, topic, func() *kgo.Record {
				n, price := len(sent), fmt.Sprintf("%d.%d0", r.IntN(100), r.IntN(10))
				sent = append(sent, fmt.Sprint(n, "|", price))
				return &kgo.Record{Partition: r.Int32N(kafkaPartitions), Value: fmt.Appendf(nil, `{"n":%d,"price":%s}`, n, price)}
			})
			j.Define(fromTopic(topic), sink, "parallelism=2").KillRepeatedly(1, 5, func() int { return len(arrived()) })
			stop()
			j.Define(fromTopic(topic, toTheEnd), sink, "parallelism=2").Run()
			wantSame(t, "the rows", arrived(), sent)
			if target == "fs" {
				wantNoStaging(t, j.Path("out"))
			}
		})
	}
}

func TestKafkaUpsertsKeepTheirOrderThroughKills(t *testing.T) {
	t.Parallel()
	topic, j, db := kafkaserver.NewTopic(t, kafkaPartitions), newJob(t), pgserver.NewDatabase(t)
	db.Exec(`CREATE TABLE latest (id int PRIMARY KEY, version int);
		CREATE TABLE history (at serial, id int, version int);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO history (id, version) VALUES (NEW.id, NEW.version); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON latest FOR EACH ROW EXECUTE FUNCTION note()`)
	r, version, versions := rand.New(rand.NewPCG(2, 2)), 0, map[int32]int{}
	stop := keepProducing(t, topic, func() *kgo.Record {
		id := r.Int32N(200)
		record := &kgo.Record{Partition: id % kafkaPartitions, Key: fmt.Appendf(nil, `{"id":%d}`, id)}
		if version++; r.IntN(4) == 0 {
			delete(versions, id)
		} else {
			record.Value, versions[id] = fmt.Appendf(nil, `{"version":%d}`, version), version
		}
		return record
	})
	j.Define(fromTopic(topic, "format=upsert"), intoTable(db, "latest"), "parallelism=2").KillRepeatedly(2, 5, func() int { return count(db, "history") })
	stop()
	j.Define(fromTopic(topic, "format=upsert", toTheEnd), intoTable(db, "latest"), "parallelism=2").Run()

	var wanted []string
	for id, version := range versions {
		wanted = append(wanted, fmt.Sprint(id, "|", version))
	}
	wantSame(t, "the table", db.Rows("TABLE latest"), wanted)
	want(t, "the writes that repeated or undid a later one", db.Rows(`SELECT count(*) FROM (
		SELECT version <= lag(version) OVER (PARTITION BY id ORDER BY at) AS back FROM history) writes WHERE back`), []string{"0"})
}

func TestKafkaNewFieldsAndBadRecords(t *testing.T) {
	t.Parallel()
	topic, j, db := kafkaserver.NewTopic(t, 1), newJob(t), pgserver.NewDatabase(t)
	db.Exec("CREATE TABLE events (n int, origin text DEFAULT 'unknown')")
	topic.Values(0, `{"n":1}`)
	p := j.Define(fromTopic(topic), intoTable(db, "events")).Start()
	j.Until(p, "the first row has arrived", func() bool { return count(db, "events") == 1 })
	topic.Values(0, `{"n":2,"origin":"shop","price":1.10}`, `{"n":"three"}`, `{"n":4}`)
	j.Exit(p, 1, `partition 0, offset 2: field "n": "three"`)
	j.Define(fromTopic(topic, toTheEnd), intoTable(db, "events")).Run("--reset-offsets", "0=3")
	want(t, "the rows", db.Rows("TABLE events ORDER BY n"), []string{"1|unknown|NULL", "2|shop|1.10", "4|NULL|NULL"})
}

func TestKafkaDebeziumKeepsLargeValuesAndTruncates(t *testing.T) {
	t.Parallel()
	topic, j, db := kafkaserver.NewTopic(t, 1), newJob(t), pgserver.NewDatabase(t)
	for _, change := range []string{
		`9 "c" {"id":9,"n":0,"body":"before the truncate"}`,
		`0 "t" null`,
		`1 "c" {"id":1,"n":0,"body":"long"}`,
		`1 "u" {"id":1,"n":1,"body":"__debezium_unavailable_value"}`,
		`2 "c" {"id":2,"n":0,"body":"short"}`,
		`2 "d" null`,
	} {
		parts := strings.SplitN(change, " ", 3)
		topic.Produce(&kgo.Record{Key: fmt.Appendf(nil, `{"id":%s}`, parts[0]), Value: fmt.Appendf(nil, `{"op":%s,"after":%s}`, parts[1], parts[2])})
	}
	j.Define(fromTopic(topic, "format=debezium", toTheEnd), intoTable(db, "notes", "create_table_if_not_exists=true")).Run()
	want(t, "the rows", db.Rows("TABLE notes"), []string{"1|1|long"})
}
