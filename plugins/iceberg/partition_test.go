package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestPartitionsAreThoseOfJavaAndPyiceberg(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	moments := []any{time.UnixMicro(0).UTC(), time.UnixMicro(-1).UTC(), time.UnixMicro(-3600e6).UTC(), time.Date(2024, 2, 29, 23, 59, 59, 999999000, time.UTC)}
	days := []any{time.Unix(0, 0).UTC(), time.Unix(-86400, 0).UTC(), time.Date(1900, 3, 1, 0, 0, 0, 0, time.UTC)}
	integers := []any{0, -1, 1, -10, 9, math.MaxInt32}
	for range 4 {
		moments = append(moments, time.UnixMicro(random.Int64N(8e15)-4e15).UTC())
		days, integers = append(days, time.Unix(86400*(random.Int64N(80_000)-40_000), 0).UTC()), append(integers, random.IntN(1<<31)-1<<30)
	}
	for _, c := range []struct {
		kind, transforms string
		values           []any
		properties       []string
	}{
		{"boolean", "v", []any{true, false}, nil},
		{"int32", "v, bucket(1000, v), truncate(10, v)", integers, nil},
		{"int64", "v, bucket(1000, v), truncate(7, v)", append([]any{int64(math.MaxInt64)}, integers...), nil},
		{"float64", "v", []any{0.0, math.Copysign(0, -1), 1.5, math.Inf(-1)}, nil},
		{"decimal", "v, bucket(1000, v), truncate(50, v)", []any{"0", "14.20", "-0.01", "1.28", "-1.28", "-1.29", "9999999.99"}, []string{"decimal.precision=9", "decimal.scale=2"}},
		{"decimal", "v, bucket(1000, v), truncate(50, v)", []any{"0", "14.2", "-0.0000000001", "-1234567890123456.5"}, nil},
		{"varchar", "v, bucket(1000, v), truncate(2, v)", []any{"", "a", "iceberg", "😀é😀", "a/../b=c%", "a text that is longer than its bounds\U0010ffff"}, nil},
		{"bytea", "v, bucket(1000, v), truncate(2, v)", []any{[]byte{}, []byte{0, 1, 2, 3}, slices.Repeat([]byte{255}, 20)}, nil},
		{"date", "v, bucket(1000, v), year(v)", days, nil},
		{"date", "month(v)", days, nil},
		{"date", "day(v)", days, nil},
		{"time", "v, bucket(1000, v)", []any{time.Duration(0), 22*time.Hour + time.Microsecond}, nil},
		{"timestamp", "v, bucket(1000, v), year(v)", moments, nil},
		{"timestamp", "day(v)", moments, nil},
		{"timestamptz", "v, bucket(1000, v), month(v)", moments, nil},
		{"timestamptz", "hour(v)", moments, nil},
	} {
		t.Run(c.kind+" by "+c.transforms, func(t *testing.T) {
			s, rows := newSink(t, inFolder, "v "+c.kind, append(c.properties, "partition_by="+c.transforms)...), []change{ins(nil)}
			for _, value := range c.values {
				rows = append(rows, ins(value))
			}
			s.send(rows...)
			wantEqual(t, s.Audit(t), len(rows))
			var found struct {
				Wrong []string
				Rows  int
			}
			python.Call(t, &found, "misplaced", s.Name, s.properties)
			wantEqual(t, found, fmt.Sprintf("{[] %d}", len(rows)))
		})
	}
}

// Java orders UUIDs as two signed numbers and other readers as bytes, so no bounds suit both.
func TestBoundsOfUUIDsHideNoRowAndNoDelete(t *testing.T) {
	t.Parallel()
	const low, middle, high = "10000000-0000-4000-8000-000000000000", "20000000-0000-4000-8000-000000000000", "f0000000-0000-4000-8000-000000000000"
	for name, spec := range map[string]string{
		"files":     unpartitioned,
		"manifests": `{"spec-id":0,"fields":[{"name":"id","transform":"identity","source-id":1,"field-id":1000}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, inFolder, "id varchar key, n int32")
			s.Do(t, "create", `{"type":"struct","fields":[{"id":1,"name":"id","required":true,"type":"uuid"},{"id":2,"name":"n","required":false,"type":"int"}]}`, spec, 2)
			s.send(ins(middle, 0))
			for n := range 10 { // enough for a merge
				s.send(ins(low, n), ins(middle, n), ins(high, n))
			}
			s.want(ins(low, 9), ins(middle, 9), ins(high, 9))
			wantEqual(t, s.Audit(t), 31)
			wantEqual(t, s.Inspect(t).Manifests < 20, true)
		})
	}
}

func TestARowWhosePartitionOverflowsIsRefused(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32 key, v int32", "partition_by=truncate(10, v)")
	_, err := s.through(s.newWriter(abi.Local), []change{ins(1, math.MinInt32)})
	suite.WantError(t, err, abi.BadData, `"v"`, "truncate[10]")
	s.SetAside = true
	s.send(ins(1, 1), ins(2, 2))
	s.send(from(1, 1), to(1, math.MinInt32), del(2, math.MinInt32))
	s.want(ins(1, 1))
}

// Field case 17.
func TestADeleteReachesTheOldPartition(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32 key, state varchar", "partition_by=state")
		s.send(ins(4, "open"), ins(5, "open"), ins(6, "open"))
		s.send(from(4, "open"), to(4, "done"), to(5, "done"), del(6, nil), ins(7, "open"), ins(7, "done"))
		s.want(ins(4, "done"), ins(5, "done"), ins(7, "done"))
		_, partitions := s.filesOf("EQUALITY_DELETES")
		wantEqual(t, partitions, []string{""})
		s.send(ins(8, "new"))
		wantEqual(t, slices.Contains(s.filesIn("DATA"), "state=new"), true)
	})
}

func (s *sink) filesIn(content string) []string {
	_, partitions := s.filesOf(content)
	return slices.Sorted(slices.Values(partitions))
}

func TestDeletesStayInTheKeysPartitionWhileThatIsWhereItsRowsAre(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32 key, state varchar", "partition_by=truncate(10, id)")
		s.send(ins(1, "a"), ins(11, "a"))
		s.send(to(1, "b"), del(11, nil), ins(12, "b"))
		wantEqual(t, s.filesIn("EQUALITY_DELETES"), []string{"id_trunc=0", "id_trunc=10"})

		t.Log("the table gets another spec and rows in it, which the open writer does not know of")
		s.Do(t, "add partition", "state")
		s.Do(t, "append", 2, "theirs")
		s.send(to(1, "c"), to(2, "c"))
		s.want(ins(1, "c"), ins(2, "c"), ins(12, "b"))
		s.restart()
		s.send(to(1, "d"), del(12, nil))
		s.want(ins(1, "d"), ins(2, "c"))
		wantEqual(t, slices.Contains(s.filesIn("DATA"), "id_trunc=0/state=d"), true)
		s.Audit(t)
	})
}

// A compaction writes the default spec, and its files keep the sequence number at which it began.
func TestDeletesReachRowsThatACompactionIsMovingToANewSpec(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32 key, state varchar", "partition_by=truncate(10, id)")
		s.send(ins(1, "a"), ins(2, "a"))
		fired := s.faults.once("Put", "/snap-", func(call func() error) error {
			s.Do(t, "add partition", "state")
			return call()
		})
		s.send(to(1, "b"), del(2, nil))
		s.Do(t, "compact late")
		wantEqual(t, *fired, true)
		s.want(ins(1, "b"))
	})
}
