package main

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// This is field case 10.
func TestAnUpdateOfTheKeyLeavesATombstone(t *testing.T) {
	f := newFixture(t, 1, keyed)
	f.send(ins(1, "x"))
	f.send(from(1, "x"), to(2, "x"), from(2, "x"), to(2, "y"), del(2, nil))
	f.want(`{"id":1} {"id":1,"v":"x"}`, `{"id":1} -`, `{"id":2} {"id":2,"v":"x"}`, `{"id":2} {"id":2,"v":"y"}`, `{"id":2} -`)
}

func TestKeysAreComparedAsKafkaSeesThem(t *testing.T) {
	f := newFixture(t, 1, suite.Columns("id decimal key"))
	f.send(from("1.0"), to("1.00"))
	f.want(`{"id":"1.0"} -`, `{"id":"1.00"} {"id":"1.00"}`)

	f = newFixture(t, 1, suite.Columns("at timestamp key"))
	whole, finer := time.UnixMilli(5).UTC(), time.UnixMicro(5001).UTC()
	suite.WantError(t, f.write(f.writer(abi.Local), ins(whole), ins(finer)), abi.BadData, `"at"`, "timestamp.handling.mode")
	f.host.SetAside = true
	f.send(ins(whole), del(finer), from(whole), to(finer))
	f.want(`{"at":5} {"at":5}`, `{"at":5} -`)
}

func TestKeyEncodings(t *testing.T) {
	f := newFixture(t, 1, suite.Columns("id varchar key"), "key_encode=TEXT")
	f.send(ins(`a"b`), ins(""))
	f.want(`a"b {"id":"a\"b"}`, ` {"id":""}`)
	suite.WantError(t, f.write(f.writer(abi.Local), ins(nil)), abi.BadData, `"id"`, "NULL")

	f = newFixture(t, 1, suite.Columns("id bytea key"), "key_encode=bytes")
	f.send(ins([]byte{0xff}), del([]byte{}))
	f.want("\xff "+`{"id":"/w=="}`, " -")

	f = newFixture(t, 1, keyed)
	f.host.Sink.Type = abi.AppendOnly
	f.send(ins(nil, "a"), ins(nil, "b"))
	f.want(`{"id":null} {"id":null,"v":"a"}`, `{"id":null} {"id":null,"v":"b"}`)
}

func TestDebeziumEvents(t *testing.T) {
	f := newFixture(t, 1, keyed, "schemas.enable=false")
	f.host.Sink.Type = abi.Retract
	began := time.Now().UnixMilli()
	f.send(ins(1, "a"), from(1, "a"), to(1, "b"), to(1, "c"), from(1, "c"), to(2, "c"), del(2, "c"))
	event := func(id int, op, before, after string) string {
		row := func(v string) string {
			if v == "" {
				return "null"
			}
			return fmt.Sprintf(`{"id":%d,"v":%q}`, id, v)
		}
		return fmt.Sprintf(`{"id":%d} {"before":%s,"after":%s,"op":%q,"ts_ms":T,"source":{"db":"shop","table":"orders","ts_ms":T}}`, id, row(before), row(after), op)
	}
	stamp := regexp.MustCompile(`\d{13}`)
	got := f.lines()
	for i := range got {
		if at := stamp.FindString(got[i]); at != "" && at < fmt.Sprint(began) {
			t.Errorf("an event is older than its row: %s", got[i])
		}
		got[i] = stamp.ReplaceAllString(got[i], "T")
	}
	want := []string{
		event(1, "c", "", "a"), event(1, "u", "a", "b"), event(1, "u", "", "c"),
		event(1, "d", "c", ""), `{"id":1} -`, event(2, "c", "", "c"), event(2, "d", "c", ""), `{"id":2} -`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// judge asks Kafka's own Java code.
func judge(t *testing.T, question string, about [][]byte) []string {
	t.Helper()
	var input, messages strings.Builder
	for _, data := range about {
		fmt.Fprintln(&input, question, base64.StdEncoding.EncodeToString(data))
	}
	server := kafkaserver.Shared(t)
	java := exec.CommandContext(t.Context(), server.Java, "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", server.ClassPath, "testdata/Judge.java")
	java.Stdin, java.Stderr = strings.NewReader(input.String()), &messages
	output, err := java.Output()
	answers := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(answers) != len(about) {
		t.Fatalf("%d answers to %d questions, %v: %s", len(answers), len(about), err, &messages)
	}
	return answers
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	f := newFixture(t, 7, suite.Columns("id bytea key"), "key_encode=bytes")
	random := rand.NewChaCha8([32]byte{})
	var changes []suite.Change
	for size := range 300 {
		key := make([]byte, size%40)
		_, _ = random.Read(key)
		changes = append(changes, ins(key))
	}
	f.send(changes...)
	var keys [][]byte
	var partitions []string
	for _, record := range f.records() {
		keys, partitions = append(keys, record.Key), append(partitions, fmt.Sprint(record.Partition))
	}
	if want := judge(t, "7", keys); len(keys) != len(changes) || !slices.Equal(partitions, want) {
		t.Errorf("the partitions are\n%v, and Java's\n%v", partitions, want)
	}
}

func TestKafkaConnectReadsEveryType(t *testing.T) {
	schema := *randrows.AllTypes()
	schema.Key = []int{schema.Index("int32"), schema.Index("date")}
	schema.Columns = append(schema.Columns, batch.Field{Name: "empty", Type: batch.StructOf()})
	row := make([]any, len(schema.Columns))
	for _, sample := range suite.Samples {
		if i := schema.Index(sample.Name); i >= 0 {
			row[i] = sample.Value
		}
	}
	var asked [][]byte
	for _, properties := range [][]string{
		{"format=debezium"},
		{"schemas.enable=true", "timestamptz.handling.mode=milli"},
		{"schemas.enable=true", "date.handling.mode=string", "time.handling.mode=string", "timestamp.handling.mode=string", "timestamptz.handling.mode=micro"},
	} {
		f := newFixture(t, 1, schema, properties...)
		f.send(ins(row...))
		asked = append(asked, f.records()[0].Key, f.records()[0].Value)
	}
	read := judge(t, "connect", asked)
	rig.WantWords(t, read[0], "Struct{int32=2147483647,date=Thu Apr 01 00:00:00 UTC 2021}")
	rig.WantWords(t, read[1], "Struct{after=Struct{boolean=true,int16=-32768,", "float32=0.1,float64=0.30000000000000004,decimal=-1234.50,varchar=Größe 😀",
		"time=Thu Jan 01 12:34:56 UTC 1970,timestamp=Thu Apr 01 12:34:56 UTC 2021,timestamptz=2021-04-01T12:34:56.789000Z",
		"list=[2, 1, 2],struct=Struct{a=1,b=x},map={k=1.5},vector=[1.5, -2.0]", "source=Struct{db=shop,table=orders,ts_ms=", "op=c")
	rig.WantWords(t, read[3], "date=737881", "timestamptz=Thu Apr 01 12:34:56 UTC 2021")
	rig.WantWords(t, read[5], "date=2021-04-01,time=12:34:56.789000,timestamp=2021-04-01 12:34:56.789000,timestamptz=1617280496789000")
}

func TestFloatsThatKafkaConnectWouldReadAsZero(t *testing.T) {
	f := newFixture(t, 1, suite.Columns("id int32 key, x float64"), "format=debezium")
	for _, x := range []float64{math.NaN(), math.Inf(-1)} {
		suite.WantError(t, f.write(f.writer(abi.Local), ins(1, x)), abi.BadData, `"x"`, "float.handling.mode")
	}
	f.host.Sink.Properties["float.handling.mode"] = "null"
	f.send(ins(1, math.NaN()))
	rig.WantWords(t, f.lines()[0], `"after":{"id":1,"x":null}`)
}

func TestPropertiesThatDoNotFit(t *testing.T) {
	for words, c := range map[string]struct {
		schema     batch.Schema
		properties string
	}{
		"no place for the deletes": {keyed, "format=plain"},
		"needs a key":              {unkeyed, "format=debezium"},
		"key of one column":        {unkeyed, "key_encode=text"},
		"type bytea":               {keyed, "key_encode=bytes"},
		"no type for dynamic":      {keyed, "format=debezium jsonb.handling.mode=dynamic"},
		`"topic"`:                  {keyed, "topic=a/b"},
		"names no broker":          {keyed, "properties.bootstrap.server=,"},
		"go together":              {keyed, "properties.sasl.username=me properties.sasl.password=secret"},
		"would not use TLS":        {keyed, "properties.ssl.ca.pem=-----BEGIN"},
		"a CA of their own":        {keyed, "properties.security.protocol=ssl properties.ssl.endpoint.identification.algorithm=none"},
		"retry.interval":           {keyed, "properties.retry.interval=soon"},
	} {
		f := fixtureAt(t, nil, "127.0.0.1:1", "t", c.schema, strings.Fields(c.properties)...)
		suite.WantError(t, f.host.Validate(), abi.InvalidConfig, words)
	}
}
