package file_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

func (f *fixture) target(columns string) {
	fields, err := textvalue.Columns(columns)
	f.must(err)
	f.Env.Sink.Describe = func(context.Context) (*batch.Schema, error) { return &batch.Schema{Columns: fields}, nil }
}

func TestInferenceKeepsAsTextWhatATypeWouldDamage(t *testing.T) {
	for _, values := range []string{
		"1|007", "1|+49301", "1|-0", "1|12E3", "1|1.", "1|.5", "1|(5)", "1|NaN", "1|true", "t|f", "1|0x1F", "1.5|1,5", "1|1.234", "1|1,234",
		"1|192.168.100.200", "1|555 123 456", "1|100,200,300", "01/02/2024|03/04/2024", "13/01/2024|01/13/2024", "2024-01-01|2024-02-30",
		"2024-01-01|1/2/24", "2024-01-01 10:00|2024-01-01 10:00Z", "2024-01-01 10:00|2024-01-01 10:00:00.123456789", "1| ",
	} {
		a, b, _ := strings.Cut(values, "|")
		f := newFixture(t, nil, "a.csv", "k;v\nx;"+a+"\nx;"+b+"\n")
		f.loads(fmt.Sprintf(`{"k":"x","v":%q}`, a), fmt.Sprintf(`{"k":"x","v":%q}`, b))
	}
}

func TestInferredTypes(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "i,long,d,b,day,at,tz,none,list,late,e\n"+
		"-1,9223372036854775807,1,TRUE,2024-01-31,2024-01-31T10:00,2024-01-31 10:00:00.5+02:00,,\"1,2\",1,\"\"\n"+
		",9223372036854775808,1.100,false,,,,,\"3,4\",2,5\n",
		"b.csv", "LATE;new\nx;1e-05\n")
	f.loads(
		`{"i":-1,"long":"9223372036854775807","d":"1","b":true,"day":"2024-01-31","at":"2024-01-31 10:00:00.000000","tz":"2024-01-31T08:00:00.500000Z","none":null,"list":"1,2","late":"1","e":"","new":null}`,
		`{"i":null,"long":"9223372036854775808","d":"1.100","b":false,`,
		`{"i":null,"long":null,"d":null,"b":null,"day":null,"at":null,"tz":null,"none":null,"list":null,"late":"x","e":null,"new":"0.00001"}`)
	f.hasColumns("i int64 long decimal d decimal b boolean day date at timestamp tz timestamptz none varchar list varchar late varchar e varchar new decimal")
}

func TestInferenceFromJSON(t *testing.T) {
	f := newFixture(t, nil, "a.jsonl", `{"id":1,"zip":"007","n":null}`+"\n"+`{"ID":2,"n":1.50,"o":{"a":[1]}}`+"\n")
	f.loads(`{"id":1,"zip":"007","n":null,"o":null}`, `{"id":2,"zip":null,"n":"1.50","o":{"a":[1]}}`)
	f.append("a.jsonl", `{"id":"x"}`)
	f.loads(`{"id":"x","zip":null,"n":null,"o":null}`)
	f.hasColumns("id jsonb zip varchar n decimal o jsonb")
}

func TestNamesThatFoldAlikeStayApart(t *testing.T) {
	newFixture(t, nil, "1.csv", "A\nx\n", "2.csv", "a\ny\n", "3.csv", "a,A\n1,z\n").loads(`{"A":"x","a":null}`, `{"A":null,"a":"y"}`, `{"A":"z","a":"1"}`)
}

func TestADateThatOnlyAnotherFileSettlesStops(t *testing.T) {
	newFixture(t, nil, "a.csv", "d\n13/01/2024\n", "b.csv", "d\n01/02/2024\n").fails("b.csv line 2", "date.order")
}

func TestKeyNamesResolve(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "Order ID,Qty\n1,2\n")
	f.Env.Sink.Key = []string{"order_id"}
	f.loads(`{"order_id":1,"Qty":2}`)
	f.append("b.csv", "qty\n3\n")
	f.fails("b.csv line 1", `"order_id" of the sink's primary_key`)
}

func TestColumnsOfTheTarget(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "Stock list\nunit-price,Order ID\n1.50,007\n")
	f.target("order_id int, unit_price numeric, seen timestamptz")
	f.loads(`{"order_id":7,"unit_price":"1.50"}`)
	f.append("b.json", `{"seen":"2024-01-01T00:00:00Z","orderId":8}`+"\n")
	f.loads(`{"order_id":8,"seen":"2024-01-01T00:00:00.000000Z"}`)
	f.append("c.csv", "order_id,price\n1,2\n")
	f.fails("c.csv line 1", `"price" is not in the target`)
}

func TestASecondRunWidensColumnsWhereNoTargetHoldsThem(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "id,n,s\n1,1,x\n")
	f.loads(`{"id":1,"n":1,"s":"x"}`)
	f.append("b.csv", "new,S,N,ID\ntrue,5,1.5,007\n")
	f.loads(`{"id":"007","n":"1.5","s":"5","new":true}`)
}

func TestATargetMadeByInferenceDoesNotDamageLaterValues(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "zip\n12345\n")
	s, err := f.Open(t.Context()) // and the run dies, after it has made the table
	f.must(err)
	s.Close()
	f.target("zip bigint")
	f.loads(`{"zip":12345}`)
	f.append("b.csv", "zip,town\n01234,x\n")
	f.fails("b.csv line 2", `"01234" does not fit`, "make that column text")
	f.target("zip text")
	f.loads(`{"zip":"01234","town":"x"}`)
}

func TestOutputOfTheFSConnectorLoadsBack(t *testing.T) {
	const declared = "n bigint, d numeric, f double, s text, b bytea, j jsonb, day date, at timestamp, tz timestamptz, t time, i interval, l text[]"
	fields, _ := textvalue.Columns(declared)
	schema := &batch.Schema{Columns: fields}
	rows := batch.NewBuilder(schema)
	for _, values := range [][]string{
		{"-1", "1.234", "1e21", " a,\"b\"\r\n", `\x00ff`, `{"a":"b"}`, "0044-03-15 BC", "2024-01-01 10:00:00.123456789", "2024-01-01 10:00+02", "23:59", "1 mon -2 days", `{"a b",NULL}`},
		nil, {"1", "NaN", "-Infinity", "", `\x`, `"text"`, "2024-01-01", "2024-01-01", "2024-01-01", "00:00", "00:00:01", "{}"},
	} {
		rows.AppendOp(batch.Insert)
		for i, field := range fields {
			if values == nil {
				rows.Column(i).AppendNull()
			} else if err := textvalue.For(field.Type)(rows.Column(i), []byte(values[i])); err != nil {
				t.Fatal(err)
			}
		}
	}
	write := func(options encode.Options) string {
		encoder, err := encode.New(schema, options)
		if err != nil {
			t.Fatal(err)
		}
		text := encoder.AppendHeader(nil)
		for i := range rows.Len() {
			text = encoder.AppendRow(text, rows.Batch(), i)
		}
		return string(text)
	}
	want := strings.Split(strings.TrimSpace(write(encode.Options{JSONB: "dynamic"})), "\n")
	for _, format := range []string{"csv", "json"} {
		newFixture(t, properties{"columns": declared}, ".sinkhost-1-0", "staged", "_tmp/a.csv", "staged",
			"2026-04/00000000000000000007_0a1b_000000."+format, write(encode.Options{Format: format, Header: true})).loads(want...)
	}
}

func TestATargetThatCannotBeDescribedFailsTheRun(t *testing.T) {
	f := newFixture(t, nil, "a.csv", "a\n1\n")
	f.Env.Sink.Describe = func(context.Context) (*batch.Schema, error) { return nil, errors.New("away") }
	f.fails("away")
}
