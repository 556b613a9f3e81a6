package health

import (
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
)

func TestJudge(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	broke := func(seconds time.Duration) *sink.Setback { return &sink.Setback{Error: "broke", At: ago(seconds)} }
	staged := journal.Backlog{Epoch: 7, Age: 2 * time.Minute}
	refused := journal.Backlog{Epoch: 7, Age: time.Second, Failure: "no such column"}
	for name, c := range map[string]struct {
		signs  signs
		want   State
		reason string
	}{
		"never seen here":             {signs{}, Closed, ""},
		"rows a moment ago":           {signs{open: true, Condition: sink.Condition{Received: ago(1)}}, Flowing, ""},
		"a coordinator alone":         {signs{open: true, Condition: sink.Condition{Committed: ago(1)}}, Flowing, ""},
		"empty commits":               {signs{open: true, Condition: sink.Condition{Received: ago(60), Committed: ago(1)}}, Idle, ""},
		"a commit that is tried anew": {signs{open: true, backlog: refused, longestCall: time.Hour, Condition: sink.Condition{Healing: true, Setback: broke(1)}}, Healing, "broke"},
		"a commit that was given up":  {signs{backlog: refused, Condition: sink.Condition{Failure: broke(1)}}, Stuck, "epoch 7: no such column"},
		"failed long ago, and gone":   {signs{Condition: sink.Condition{Opened: ago(9000), Failure: broke(8000)}}, Failed, "broke"},
		"failed, and just back":       {signs{open: true, Condition: sink.Condition{Failure: broke(5), Opened: ago(4), Received: ago(1)}}, Failed, "broke"},
		"failed, and committing":      {signs{open: true, Condition: sink.Condition{Failure: broke(5), Opened: ago(4), Received: ago(2), Committed: ago(1)}}, Flowing, ""},
		"failed, and long back":       {signs{open: true, Condition: sink.Condition{Failure: broke(100), Opened: ago(99)}}, Idle, ""},
		"a call that hangs":           {signs{open: true, backlog: staged, longestCall: time.Minute}, Slow, "not returned"},
		"rows that nobody commits":    {signs{open: true, backlog: staged, Condition: sink.Condition{Received: ago(1)}}, Waiting, "epoch 7"},
		"what a pipeline left":        {signs{piped: true, backlog: staged}, Closed, ""},
	} {
		c.signs.now = now
		if got := c.signs.judge(); State(got.State) != c.want || !strings.Contains(got.Reason, c.reason) || c.want.Troubled() == (got.Remedy == "") {
			t.Errorf("%s: %+v, and should be %s", name, got, c.want)
		}
	}
}
