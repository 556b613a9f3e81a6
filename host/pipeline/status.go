package pipeline

import (
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"
)

// State is what a pipeline is doing.
type State string

// The states.
const (
	// Starting: it is opening its ends, or waiting for a first record to learn the columns from.
	Starting State = "starting"
	Running  State = "running"
	// Stopping: it is taking a last checkpoint.
	Stopping State = "stopping"
	// Retrying: something has failed that may pass, and it starts again after a pause.
	Retrying  State = "retrying"
	Suspended State = "suspended"
	// Finished: its source has an end, and all of it is committed.
	Finished State = "finished"
	// Failed: something needs mending. It stands still until it is resumed or applied again.
	Failed State = "failed"
	// Unattended: no living host holds it.
	Unattended State = "unattended"
	// Checked and Terminated are answers about one that the journal does not have.
	Checked    State = "checked"
	Terminated State = "terminated"
)

// Status is a pipeline as the API shows it.
type Status struct {
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	State  State  `json:"state"`
	Error  string `json:"error,omitempty"`
	// Stall says what it has been waiting for, if that has taken long.
	Stall string `json:"stall,omitempty"`
	// Phase is the source's own word for what it is reading.
	Phase      string `json:"phase,omitempty"`
	Generation uint64 `json:"generation"`
	// Read, Committed and Restarts count from when the host took the pipeline.
	Read      int64 `json:"rows_read"`
	Committed int64 `json:"rows_committed"`
	Restarts  int   `json:"restarts"`
	// Epoch and LastCommit are those of the last commit that had rows.
	Epoch        uint64    `json:"epoch,string,omitempty"`
	LastCommit   time.Time `json:"last_commit,omitzero"`
	Lag          *Lag      `json:"lag,omitempty"`
	ActiveGroups int       `json:"active_task_groups"`
	Groups       []Group   `json:"task_groups,omitempty"`
	// Sinks are the timelines of its tables.
	Sinks []string `json:"sinks,omitempty"`
}

// Group is an active task group.
type Group struct {
	ID int `json:"id"`
	// Partitions names the first hundred.
	Partitions     []string `json:"partitions"`
	PartitionCount int      `json:"partition_count"`
	// Started is when its task began, or after a failure will.
	Started   time.Time `json:"started"`
	Rollovers int       `json:"rollovers"`
	Error     string    `json:"error,omitempty"`
}

// Details is a Status with what only the journal knows.
type Details struct {
	Status
	// Definition is without its secrets, and absent for a pipeline of `sinkhost run`.
	Definition json.RawMessage `json:"definition,omitempty"`
	// Offsets are the source's committed positions.
	Offsets map[string]json.RawMessage `json:"offsets,omitempty"`
}

// stallAfter is how long a step of a start, or the source's answer about its lag, may take before it is shown.
const stallAfter = 15 * time.Second

// board is the status of a pipeline that this host holds. What it points to is never changed.
type board struct {
	mu      sync.Mutex
	current Status
	read    atomic.Int64
	// stall is shown from overdue on, unless it is empty.
	stall   string
	overdue time.Time
}

// expect sets what to show unless it is called again within stallAfter.
func (b *board) expect(stall string) {
	b.change(func(*Status) { b.stall, b.overdue = stall, time.Now().Add(stallAfter) })
}

func (b *board) change(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.current)
}

func (b *board) status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.current
	if s.Read = b.read.Load(); time.Now().After(b.overdue) {
		s.Stall = b.stall
	}
	return s
}
