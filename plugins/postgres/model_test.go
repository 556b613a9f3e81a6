package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// modelRow is a row of t (k, v, mark). The stream does not have mark, which the test sets between
// epochs to see whether a row was updated or made anew.
type modelRow struct {
	v      int
	marked bool
}

// model applies changes one by one. The table refuses a negative v.
type model map[int]modelRow

type modelChange struct {
	key, v  int
	removes bool
}

func (m model) apply(c modelChange) {
	switch {
	case c.removes:
		delete(m, c.key)
	case c.v >= 0:
		m[c.key] = modelRow{v: c.v, marked: m[c.key].marked}
	}
}

func TestRandomChangesEndAsIfAppliedOneByOne(t *testing.T) {
	const table = "CREATE EXTENSION citext; CREATE TABLE t (k %s, v int CHECK (v >= 0), mark bool DEFAULT false); %s"
	for seed, shape := range [][2]string{
		{"text PRIMARY KEY", ""},
		{"text PRIMARY KEY", "CREATE UNIQUE INDEX ON t (k, v)"},
		{"text PRIMARY KEY", "CREATE TABLE child (k text REFERENCES t)"},
		{"text PRIMARY KEY DEFERRABLE", ""},
		{"citext PRIMARY KEY", ""},
		{"citext PRIMARY KEY", "ALTER TABLE t RENAME TO base; CREATE VIEW t AS TABLE base"},
	} {
		t.Run(shape[0]+" "+shape[1], func(t *testing.T) {
			inBothModes(t, fmt.Sprintf(table, shape[0], shape[1]), schemaOf("k varchar key, v int32"), func(_ *testing.T, f *fixture) {
				f.host.SetAside = true
				run := modelRun{fixture: f, random: rand.New(rand.NewPCG(uint64(seed), 7)), state: model{}, anyCase: strings.HasPrefix(shape[0], "citext")}
				for range 25 {
					run.epoch()
				}
			})
		})
	}
}

type modelRun struct {
	*fixture
	random  *rand.Rand
	state   model
	anyCase bool
}

const modelKeys, modelWriters = 12, 3

// epoch gives each key to one writer. When commits are coordinated a second writer may change the
// key too, and end by deleting it, as when the key moves away from that writer.
func (r *modelRun) epoch() {
	owned, given := make([][]int, modelWriters), make([][]int, modelWriters)
	for key := range modelKeys {
		owner := r.random.IntN(modelWriters)
		owned[owner] = append(owned[owner], key)
		if other := r.random.IntN(3 * modelWriters); r.mode == abi.Coordinated && other < modelWriters && other != owner {
			given[other] = append(given[other], key)
			delete(r.state, key)
		}
	}
	for w := range modelWriters {
		var groups [][]row
		for _, key := range given[w] {
			groups = append(groups, []row{ins(r.spell(key), 0)})
		}
		for n := r.random.IntN(30); n > 0 && len(owned[w]) > 0; n-- {
			groups = append(groups, r.change(owned[w][r.random.IntN(len(owned[w]))]))
		}
		for _, key := range given[w] {
			groups = append(groups, []row{del(r.spell(key), 0)})
		}
		var rows []row
		for i, group := range groups {
			if rows = append(rows, group...); r.random.IntN(8) == 0 || i == len(groups)-1 {
				r.write(w, rows...)
				rows = nil
			}
		}
	}
	r.must(r.checkpoint())
	var want []string
	for key, row := range maps.Clone(r.state) {
		want = append(want, fmt.Sprintf("key%d|%d|%t", key, row.v, row.marked))
		r.state[key] = modelRow{v: row.v, marked: true}
	}
	r.want("SELECT lower(k), v, mark::text FROM t", want...)
	r.Exec("UPDATE t SET mark = true")
}

func (r *modelRun) change(key int) []row {
	c, k := modelChange{key: key, v: r.random.IntN(100) - 10, removes: r.random.IntN(4) == 0}, r.spell(key)
	r.state.apply(c)
	switch {
	case c.removes:
		return []row{del(k, c.v)}
	case r.random.IntN(2) == 0:
		return []row{from(k, 0), to(k, c.v)}
	}
	return []row{{Op: []batch.Op{batch.Insert, batch.UpdateInsert}[r.random.IntN(2)], Values: []any{k, c.v}}}
}

func (r *modelRun) spell(key int) string {
	if r.anyCase && r.random.IntN(2) == 0 {
		return fmt.Sprint("KEY", key)
	}
	return fmt.Sprint("key", key)
}
