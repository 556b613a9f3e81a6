// Package source is the contract between a pipeline and what it reads from. Each subpackage that is
// named after a source implements it; the others hold what sources share.
//
// A source is cut into partitions, which the pipeline deals to tasks. A task emits rows and then marks
// the positions from which reading would go on after them. The pipeline commits only at marks, and
// stores the positions with the commit, so a source that can be read again from its positions is
// delivered exactly once.
//
// Errors carry an abi.ErrorKind. After abi.Retryable the pipeline tries again, with backoff; any other
// kind stops it until someone has mended the cause.
package source

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Kind is one value of a source's property "connector".
type Kind struct {
	Name       string
	Properties []abi.Property
	// Paths names the properties that hold a path or a glob, which Env has as absolute ones. "-" stays.
	Paths []string
	// Place names the properties that say what is read, as opposed to how.
	Place []string
	// Format numbers the form of the positions. A later release reads every earlier one.
	Format int
	// Open checks the source and finds its tables. It may wait, until ctx ends, for the first record
	// from which to learn the columns, unless Env.Check is set.
	Open func(ctx context.Context, env *Env, stored Positions) (Source, error)
	// Offsets turns an operator's offsets into changes of the stored positions, and refuses with
	// abi.InvalidConfig any that is not of this source. No Source is open meanwhile.
	Offsets func(ctx context.Context, env *Env, stored Positions, given map[string]string) (Positions, error)
	// Release, if set, removes what Open created at the source. The positions are forgotten after it.
	Release func(ctx context.Context, env *Env, stored Positions) error
}

// Named returns the kind that has a name.
func Named(kinds []Kind, name string) (Kind, error) {
	var names []string
	for _, kind := range kinds {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return Kind{}, Bad("connector", "there is no source %.100q; there are %s", name, strings.Join(names, ", "))
}

// Positions says how far a source has been read. Names and values are the source's own, as UTF-8 text
// without zero bytes; values are JSON. Where it holds changes, an empty value removes the name.
type Positions map[string]string

// Apply makes changes.
func (p Positions) Apply(changes Positions) {
	for name, value := range changes {
		if p[name] = value; value == "" {
			delete(p, name)
		}
	}
}

// Source is an open source. Its methods may run at the same time, Read once for each task, and the
// positions that they get are their own copies.
type Source interface {
	// Tables lists what the rows belong to; each goes to a sink of its own. It is empty if there is
	// nothing to read and so nothing to learn the columns from.
	Tables() []Table
	// Plan lists the work that is left. It is asked at the start, once every task has ended, and after
	// each Plan.Refresh.
	Plan(ctx context.Context, at Positions) (Plan, error)
	// Read is one task. It goes on from the positions until its partitions are finished or ctx ends,
	// and passes over those that already are. After it has returned, it may be called again for the
	// same partitions with the positions of its last mark.
	Read(ctx context.Context, partitions []string, from Positions, out Output) error
	// Progress is asked about once a second, with the positions that tasks have marked.
	Progress(ctx context.Context, at Positions) (Progress, error)
	Close()
}

// Confirmer is a Source that tells its server what need no longer be kept.
type Confirmer interface {
	// Confirm gets the changes of positions whose rows have just been committed. It must not block.
	Confirm(committed Positions)
}

// ErrReopen is what Read returns, right after a mark, to have the pipeline commit and open the source
// again, which may then list more columns.
var ErrReopen = errors.New("the source is to be opened again")

// Table is one stream of rows.
type Table struct {
	// Namespace and Name are empty for a source that has only ever one table.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Schema has the source's own key, if there is one.
	Schema batch.Schema `json:"schema"`
	// Changes says which ops occur: only inserts, or all four, with abi.Retract if each delete and
	// update carries the whole old row.
	Changes abi.SinkType `json:"changes"`
	// InOrder says that applying the changes one by one is right as it is: no update takes a key before
	// another has left it. That spares the writers their memory of each key.
	InOrder bool `json:"-"`
	// ID, if set, is what abi.Described would have if the table were a target.
	ID string `json:"-"`
}

// String names the table for people.
func (t Table) String() string {
	if t.Name == "" {
		return "the rows"
	}
	return t.Namespace + "." + t.Name
}

// Plan is the work that a source has left.
type Plan struct {
	// Partitions are dealt to the tasks in consecutive runs, in this order.
	Partitions []string
	// Tasks, if set, replaces the pipeline's count of tasks.
	Tasks int
	// Refresh, if set, is how soon to look for new partitions. A plan with neither that nor any
	// partition ends the pipeline.
	Refresh time.Duration
}

// Output is where one task puts what it reads. From a call of Emit, Reject or Alter to the next of
// Mark, the whole pipeline cannot commit, so a task must not wait for new data in between. After an
// error Read must return that error.
type Output interface {
	// Emit takes rows of the table at a position of Tables. They are copied before it returns; about a
	// megabyte at a time is best. An UpdateDelete must hold the whole old row; where only its key is
	// known, emit a Delete and an Insert.
	Emit(table int, rows *batch.Batch) error
	// Reject takes a record that cannot be made a row, and the reason, which says where it is. It
	// returns nil if the sink sets bad rows aside, and otherwise the error that stops the pipeline.
	Reject(table int, record []byte, reason error) error
	// Alter changes a table, after the rows so far and before those that follow, which have the new
	// schema. Only a source's one and only task may call it.
	Alter(table int, schema batch.Schema, change abi.Alteration) error
	// Mark says that the rows so far may be committed, and how that changes the positions.
	Mark(changes Positions) error
}

// Progress is how far behind its source a pipeline is.
type Progress struct {
	// Phase is a word for people, such as "snapshot". It may be empty.
	Phase string
	// Unit is that of Lag.
	Unit Unit
	// Lag has what is left to read of each partition.
	Lag map[string]int64
	// Ends says that the phase is over when no lag is left.
	Ends bool
}

// Unit is what lag is counted in.
type Unit string

// The units.
const (
	Bytes   Unit = "bytes"
	Records Unit = "records"
	Seconds Unit = "seconds"
)
