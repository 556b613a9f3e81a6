package console_test

import (
	"testing"

	"github.com/sinkhost/sinkhost/test/rig"
)

// One sink takes ten rows a second throughout. Another has had a million, and is missing from one answer, as a
// closed one is while the journal is away.
func TestTheTotalRateIgnoresSinksThatComeAndGo(t *testing.T) {
	b := open(t, rig.Start(t, rig.Options{}))
	b.shows("h1", "Overview")
	b.value(`import("./console/history.js?own").then(({ remember, rates }) => {
		const sink = (timeline, rows) => ({ timeline, rows, writers: 1, coordinators: 0, commits: 0, commit_seconds: 0, staged_seconds: 0 });
		for (let second = 1; second <= 8; second++) {
			const sinks = [sink("steady", 10 * second), ...(second === 3 ? [] : [sink("old", 1e6)])];
			remember({ time: new Date(1000 * second).toISOString(), sinks, pipelines: [] });
		}
		document.body.append(Object.assign(document.createElement("output"), { textContent: rates("all rows").map(([, rate]) => rate).join() }));
	})`)
	if rates := b.shows("output", ","); rates != "10,10,10,10,10,10,10" {
		t.Errorf("the rates are %s", rates)
	}
}
