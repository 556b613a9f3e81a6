package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// model is a table of id, part, at and note, whose precombine field is at. No two rows have the same.
type model map[int][]any

func (m model) upsert(values []any) {
	if id := values[0].(int); m[id] == nil || m[id][2].(int) < values[2].(int) {
		m[id] = values
	}
}

// apply takes each writer's changes one by one to its net deletes and upserts, and then does all the deletes first.
func (m model) apply(shares [][]suite.Change) {
	var upserts [][]any
	for _, changes := range shares {
		net := model{}
		for _, c := range changes {
			switch id := c.Values[0].(int); c.Op {
			case batch.Delete:
				delete(net, id)
				delete(m, id)
			case batch.Insert, batch.UpdateInsert:
				net.upsert(c.Values)
			}
		}
		upserts = slices.AppendSeq(upserts, maps.Values(net))
	}
	for _, values := range upserts {
		m.upsert(values)
	}
}

// The writers share keys and file groups, and run ahead. The memory is so small that keys are compared in shares.
func TestRandomChangesOfSeveralWritersAndEpochs(t *testing.T) {
	for seed, c := range []struct {
		columns, partition string
	}{
		{"id int32 key, part int32, at int64, note varchar", ""},
		{"id int32 key, part int32, at int64, note varchar", "part"},
		{"id int32 key, part int32 key, at int64, note varchar", "part"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := inFolder(t).sink(abi.Coordinated, c.columns, "partition_by="+c.partition, "precombine.field=at", "write.merge.max_memory=64KiB", "hoodie.bucket.index.num.buckets=2")
			random, table, serial := rand.New(rand.NewPCG(uint64(seed), 1)), model{}, 0
			newRow := func(id int) []any {
				part := id % 2
				if serial++; len(s.Sink.Schema.Key) == 1 {
					part = random.IntN(3)
				}
				return row(id, part, (serial+random.IntN(9000))*1_000_000+serial, fmt.Sprint("note ", serial))
			}
			writers := []*sinktest.Writer{s.newWriter(), s.newWriter(), s.newWriter()}
			for range 4 {
				var stages []abi.Stage
				for range 1 + random.IntN(3) {
					s.epoch++
					shares := make([][]suite.Change, len(writers))
					for i, w := range writers {
						for range 700 {
							switch id := random.IntN(900); random.IntN(4) {
							case 0:
								shares[i] = append(shares[i], remove(newRow(id)...))
							case 1:
								shares[i] = append(shares[i], from(newRow(id)...), to(newRow(id)...))
							default:
								shares[i] = append(shares[i], insert(newRow(id)...))
							}
						}
						staged, err := s.tryStage(w, s.epoch, shares[i]...)
						rig.Must(t, err)
						stages = append(stages, staged)
					}
					table.apply(shares)
				}
				s.commit(stages...)
				s.want(slices.Collect(maps.Values(table))...)
			}
			s.wantSound(slices.Collect(maps.Values(table))...)
			for i, c := range s.commits() {
				if epoch := c.Extra["sinkhost.epoch"]; epoch != fmt.Sprint(i+1) {
					t.Errorf("instant %d is of epoch %s", i+1, epoch)
				}
			}
		})
	}
}
