package pipelines

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/rwfake"
)

func TestRisingWaveIntoFilesThroughKills(t *testing.T) {
	server := rwfake.Start(t, rwfake.Column{Name: "id", Type: "bigint", Key: true}, rwfake.Column{Name: "note", Type: "character varying"})
	j := newJob(t)
	out := j.Path("out")
	j.Define(rig.With(server.Properties(), "connector=risingwave"), intoFolder(out))

	// An epoch is several batches, so that some of it is staged when the run dies.
	const epochRows = 300
	var expected []string
	commit := func() {
		var changes []rwfake.Change
		for range epochRows {
			id := strconv.Itoa(len(expected))
			changes, expected = append(changes, rwfake.Change{New: rwfake.Row{"id": id, "note": strings.Repeat("x", 8<<10)}}), append(expected, "Insert|"+id)
		}
		server.Commit(changes...)
	}
	arrived := func() int { return len(rig.Lines(t, out)) }
	killInsideAnEpoch := func() {
		var fetches atomic.Int32
		killed := make(chan struct{})
		defer close(killed)
		server.Before(func(statement string) error {
			if strings.HasPrefix(statement, "FETCH") && fetches.Add(1) == 6 {
				<-killed
			}
			return nil
		})
		p := j.Start()
		j.Until(p, "most of an epoch is staged", func() bool {
			_, staging := rig.Files(t, out)
			return fetches.Load() >= 6 && len(staging) > 0
		})
		p.Kill()
		server.Before(nil)
	}
	server.LimitFetches(epochRows/5 - 1)

	commit()
	killInsideAnEpoch()
	want(t, "rows of half a snapshot", arrived(), 0)

	p := j.Start()
	j.Until(p, "the snapshot of a quiet table has arrived", func() bool { return arrived() == len(expected) })
	p.Kill()

	commit()
	killInsideAnEpoch()
	want(t, "rows after half an epoch", arrived(), epochRows)

	p = j.Start()
	server.Commit(rwfake.Change{Old: rwfake.Row{"id": "0"}, New: rwfake.Row{"id": "0", "note": "y"}}, rwfake.Change{Old: rwfake.Row{"id": "1"}})
	expected = append(expected, "UpdateDelete|0", "UpdateInsert|0", "Delete|1")
	j.Until(p, "the changes have arrived", func() bool { return arrived() >= len(expected) })
	server.Disconnect()
	commit()
	j.Until(p, "the rows after a lost connection have arrived", func() bool { return arrived() >= len(expected) })
	j.Interrupt(p)
	want(t, "the changes", fields(t, rig.Lines(t, out), "op", "id"), expected)
	wantNoStaging(t, out)

	want(t, "the subscriptions", len(server.Subscriptions()), 1)
	j.Run("--terminate")
	want(t, "the subscriptions at the end", fmt.Sprint(server.Subscriptions()), "[]")
}
