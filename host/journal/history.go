package journal

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Sink is what the journal knows of a sink.
type Sink struct {
	Identity
	Timeline      string  `json:"timeline"`
	Generation    uint64  `json:"generation"`
	LastCommitted *uint64 `json:"last_committed,string,omitempty"`
	DeadLetters   int64   `json:"dead_letters"`
	Choice
	// Definition is what Attach was last given.
	Definition []byte `json:"-"`
}

// Sinks lists the sinks by name: all, or a tenant's, or the one with a timeline id. Only that one comes
// with its definition.
func (j *Journal) Sinks(ctx context.Context, tenant, timeline string) (sinks []Sink, err error) {
	err = j.transact(ctx, func(t *txn) error {
		sinks = nil
		var s Sink
		var last epochColumn
		t.each(`SELECT timeline, tenant, db_name, sink_name, sink_id, feed = 1, generation, last_committed, CASE WHEN timeline = $1 THEN definition END,
				(SELECT count(*) FROM sinkhost_dead_letters d WHERE d.timeline = s.timeline AND kept = 1), `+choiceColumns+`
			FROM sinkhost_sinks s WHERE $1 IN ('', timeline) AND $2 IN ('', tenant)
			ORDER BY tenant, db_name, sink_name, sink_id, feed`, args(timeline, tenant),
			append(args(&s.Timeline, &s.Tenant, &s.Database, &s.Name, &s.ID, &s.Feed, &s.Generation, &last, &s.Definition, &s.DeadLetters), s.columns()...),
			func() {
				s.LastCommitted = last.pointer()
				sinks = append(sinks, s)
			})
		return nil
	})
	return sinks, err
}

// RowCost is what a row of the journal is taken to occupy beside its contents.
const RowCost = 512

// Stored estimates the bytes that the journal holds for a tenant's sinks and pipelines.
func (j *Journal) Stored(ctx context.Context, tenant string) (total int64, err error) {
	err = j.transact(ctx, func(t *txn) error {
		for table, column := range map[string]string{"sinks": "definition", "stages": "metadata", "commits": "failure", "dead_letters": "letter"} {
			var rows, size int64
			t.one(`SELECT count(*), coalesce(sum(length(`+column+`)), 0) FROM sinkhost_`+table+`
				WHERE timeline IN (SELECT timeline FROM sinkhost_sinks WHERE tenant = $1)`, args(tenant), &rows, &size)
			total += rows*RowCost + size
		}
		var pipelines, positions int64
		t.one(`SELECT coalesce(sum($2 + coalesce(length(definition) + length(secrets), 0)), 0) FROM sinkhost_pipelines WHERE tenant = $1`, args(tenant, RowCost), &pipelines)
		t.one(`SELECT coalesce(sum(length(name) + length(value)), 0) FROM sinkhost_positions
			WHERE pipeline IN (SELECT id FROM sinkhost_pipelines WHERE tenant = $1)`, args(tenant), &positions)
		total += pipelines + positions
		return nil
	})
	return total, err
}

// Timeline returns the timeline of a sink that Sinks has listed.
func (j *Journal) Timeline(id string) *Timeline { return &Timeline{ID: id, journal: j} }

// Entry is a commit, or else the stages of one epoch that are in the same state and in no commit.
type Entry struct {
	Epoch   uint64    `json:"epoch,string"`
	State   State     `json:"state"`
	Stages  int       `json:"stages"`
	Rows    int64     `json:"rows"`
	Changed time.Time `json:"changed"`
	// Failure is why the latest attempt at a prepared or skipped commit failed.
	Failure string `json:"failure,omitempty"`
	// Leftover says that rolled back or skipped data may still be at the target.
	Leftover bool `json:"leftover,omitempty"`
}

// History lists the coordinated epochs that the journal remembers. It never learns how a local one ended.
func (tl *Timeline) History(ctx context.Context) (entries []Entry, err error) {
	type group struct {
		epoch uint64
		state State
	}
	err = tl.journal.transact(ctx, func(t *txn) error {
		entries = nil
		positions := map[group]int{}
		var epoch epochColumn
		var state State
		var changed int64
		entry := func() *Entry {
			key := group{epoch.value, state}
			if _, ok := positions[key]; !ok {
				positions[key], entries = len(entries), append(entries, Entry{Epoch: epoch.value, State: state})
			}
			e := &entries[positions[key]]
			if at := time.UnixMilli(changed).UTC(); at.After(e.Changed) {
				e.Changed = at
			}
			return e
		}
		var failure []byte
		t.each(`SELECT epoch, state, changed_at, failure FROM sinkhost_commits WHERE timeline = $1`,
			args(tl.ID), args(&epoch, &state, &changed, &failure), func() {
				if e := entry(); state != Committed {
					e.Failure = string(failure)
				}
			})
		var rows int64
		var unsettled bool
		t.each(`SELECT coalesce(commit_epoch, epoch), state, changed_at, row_count, settled IS NULL FROM sinkhost_stages
			WHERE timeline = $1 AND mode = 'coordinated'`,
			args(tl.ID), args(&epoch, &state, &changed, &rows, &unsettled), func() {
				e := entry()
				e.Stages, e.Rows = e.Stages+1, e.Rows+rows
				e.Leftover = e.Leftover || unsettled && (state == RolledBack || state == Skipped)
			})
		return nil
	})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), a.Changed.Compare(b.Changed)) })
	return entries, err
}
