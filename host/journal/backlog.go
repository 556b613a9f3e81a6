package journal

import (
	"context"
	"time"
)

// Backlog is the oldest of what a sink has staged and not made visible: its prepared commit, or else a stage.
type Backlog struct {
	Epoch uint64
	// Age is by the journal's own clock.
	Age time.Duration
	// Failure is why the latest attempt at a prepared commit failed.
	Failure string
}

// Backlogs returns those of a tenant's sinks, or of all, by timeline.
func (j *Journal) Backlogs(ctx context.Context, tenant string) (backlogs map[string]Backlog, err error) {
	err = j.transact(ctx, func(t *txn) error {
		backlogs = map[string]Backlog{}
		var timeline string
		var epoch epochColumn
		var millis int64
		var failure []byte
		keep := func() {
			backlogs[timeline] = Backlog{Epoch: epoch.value, Age: time.Duration(millis) * time.Millisecond, Failure: string(failure)}
		}
		t.each(`SELECT s.timeline, g.epoch, `+j.dialect.now+` - g.changed_at FROM sinkhost_sinks s JOIN sinkhost_stages g ON g.id =
				(SELECT id FROM sinkhost_stages WHERE timeline = s.timeline AND settled IS NULL AND state = 'inflight' ORDER BY epoch LIMIT 1)
			WHERE $1 IN ('', s.tenant)`, args(tenant), args(&timeline, &epoch, &millis), keep)
		t.each(`SELECT s.timeline, c.epoch, `+j.dialect.now+` - c.changed_at, c.failure FROM sinkhost_sinks s JOIN sinkhost_commits c ON c.timeline = s.timeline AND c.number = s.commits
			WHERE c.state = 'prepared' AND $1 IN ('', s.tenant)`, args(tenant), args(&timeline, &epoch, &millis, &failure), keep)
		return nil
	})
	return backlogs, err
}

// LastCommits returns when each of a tenant's sinks, or of all, had its last coordinated commit on any host, by
// timeline. The times are by this host's clock, and err to the early side.
func (j *Journal) LastCommits(ctx context.Context, tenant string) (times map[string]time.Time, err error) {
	asked := time.Now()
	err = j.transact(ctx, func(t *txn) error {
		times = map[string]time.Time{}
		var timeline string
		var millis int64
		t.each(`SELECT s.timeline, `+j.dialect.now+` - max(c.changed_at) FROM sinkhost_sinks s JOIN sinkhost_commits c ON c.timeline = s.timeline AND c.number >= s.commits - 1
			WHERE c.state = 'committed' AND $1 IN ('', s.tenant) GROUP BY s.timeline`, args(tenant), args(&timeline, &millis), func() {
			times[timeline] = asked.Add(-time.Duration(millis+1) * time.Millisecond)
		})
		return nil
	})
	return times, err
}
