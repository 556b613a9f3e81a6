package main

import (
	"reflect"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

func TestAlterationsApplyBetweenTheirEpochs(t *testing.T) {
	const all = "SELECT to_jsonb(t) FROM t ORDER BY id"
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, old text NOT NULL); INSERT INTO t VALUES (1, 'a')", schemaOf("id int32 key, old varchar"), func(t *testing.T, f *fixture) {
		var stages []abi.Stage
		alter := func(change abi.Alteration) {
			for range 2 { // as after a failure
				stage, err := f.writer(0).Alter(f.epoch, change)
				f.must(err)
				stages = append(stages, stage)
				f.epoch++
			}
		}
		f.write(0, ins(2, "b"))
		stages = f.stage()
		alter(abi.Alteration{Truncate: true})
		f.write(0, ins(3, "c"))
		stages = append(stages, f.stage()...)
		alter(abi.Alteration{Drop: []string{"old"}, Add: []batch.Field{batch.Col(`n"ew`, batch.Varchar)}, Defaults: map[string]string{`n"ew`: `'); --\`}})
		f.reopen()
		f.host.Sink.Schema = schemaOf(`id int32 key, n"ew varchar`)
		f.write(0, ins(4, "d"))
		if stages = append(stages, f.stage()...); f.mode == abi.Coordinated {
			if got := f.Rows("SELECT id, old FROM t"); !reflect.DeepEqual(got, []string{"1|a"}) {
				t.Fatalf("before the commit the table has %q", got)
			}
			for range 2 {
				_, err := f.coord().Commit(f.epoch, stages...)
				f.must(err)
			}
		}
		if got, want := f.Rows(all), []string{`{"id": 3, "n\"ew": "'); --\\"}`, `{"id": 4, "n\"ew": "d"}`}; !reflect.DeepEqual(got, want) {
			t.Fatalf("the table has %q, want %q", got, want)
		}
	})
}

func TestDescribe(t *testing.T) {
	f := newFixture(t, abi.Local, "SELECT", schemaOf("id int32"))
	if described, err := f.host.Describe(); described.Schema != nil || err != nil {
		t.Fatalf("a missing table is described as %v, %v", described, err)
	}
	f.Exec(`CREATE DOMAIN cents AS bigint; CREATE TABLE t (code uuid UNIQUE, twice int GENERATED ALWAYS AS (id * 2) STORED, price cents, days date[], id int);
		ALTER TABLE t ADD PRIMARY KEY (id, price)`)
	described, err := f.host.Describe()
	f.must(err)
	want := &batch.Schema{Key: []int{3, 1}, Columns: []batch.Field{
		batch.Col("code", batch.Varchar), batch.Col("price", batch.Int64), {Name: "days", Type: batch.ListOf(batch.Type{Kind: batch.Date})}, batch.Col("id", batch.Int32),
	}}
	if !reflect.DeepEqual(described.Schema, want) {
		t.Fatalf("got %v, want %v", described.Schema, want)
	}
}
