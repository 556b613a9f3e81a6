package abi

import (
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Feature is something beyond whole rows that a connector's manifest says it can take.
type Feature string

// The features. A host ignores one that it does not know.
const (
	// AddColumn, DropColumn and Truncate are the parts of an Alteration.
	AddColumn  Feature = "add_column"
	DropColumn Feature = "drop_column"
	Truncate   Feature = "truncate"
	// Unchanged is updates that leave out values which they did not touch; see batch.Column.IsUnchanged.
	Unchanged Feature = "unchanged"
)

// Alteration is a change of the source's table as a whole. It has an epoch to itself, of one writer and
// without rows. The epochs after it go to writers that are opened with the new columns.
type Alteration struct {
	// Truncate removes every row.
	Truncate bool `json:"truncate,omitempty"`
	// Drop names columns. Add lists new ones, which can be NULL.
	Drop []string      `json:"drop,omitempty"`
	Add  []batch.Field `json:"add,omitempty"`
	// Defaults has, by name, the value that the rows so far have in a new column, unless it is NULL. It
	// is text, as Postgres writes a value of that type.
	Defaults map[string]string `json:"defaults,omitempty"`
	// DefaultRow has the same values in their types, as a laid-out batch of one row with the columns of
	// Add. It is absent without Defaults.
	DefaultRow []byte `json:"default_row,omitempty"`
}

// Default returns DefaultRow, or a row of NULLs without one.
func (a Alteration) Default() (batch.Row, error) {
	schema := &batch.Schema{Columns: a.Add}
	if err := schema.Validate(); err != nil {
		return batch.Row{}, err
	}
	if a.DefaultRow == nil {
		nulls := batch.NewBuilder(schema)
		err := nulls.Append(batch.Insert, make([]any, len(a.Add))...)
		return nulls.Batch().Row(0), err
	}
	rows := batch.New(schema)
	if err := rows.Load(a.DefaultRow); err != nil {
		return batch.Row{}, err
	}
	return rows.Row(0), rows.Verify(0, 1)
}

// Needs lists the features that a connector must have to take the alteration.
func (a Alteration) Needs() (features []Feature) {
	if a.Truncate {
		features = append(features, Truncate)
	}
	if len(a.Drop) > 0 {
		features = append(features, DropColumn)
	}
	if len(a.Add) > 0 {
		features = append(features, AddColumn)
	}
	return features
}

// String spells the alteration for people.
func (a Alteration) String() string {
	var parts []string
	if a.Truncate {
		parts = append(parts, "TRUNCATE")
	}
	for _, name := range a.Drop {
		parts = append(parts, fmt.Sprintf("DROP COLUMN %q", name))
	}
	for _, column := range a.Add {
		parts = append(parts, fmt.Sprintf("ADD COLUMN %q %s", column.Name, column.Type))
	}
	return strings.Join(parts, ", ")
}
