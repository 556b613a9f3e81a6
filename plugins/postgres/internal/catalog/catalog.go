// Package catalog reads what Postgres knows about a table: its columns and their types, its unique
// indexes, what reacts to its changes, and what the current role may do with it.
package catalog

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

//go:embed describe.sql
var describeSQL string

// Table describes a table or a view.
type Table struct {
	// Kind is pg_class.relkind.
	Kind                       string
	Logged, RowSecurity, Rules bool
	// Children are partitions or inheriting tables. The four after it count theirs too.
	Children bool
	// Triggers leaves out those that implement constraints.
	Triggers bool
	// Referenced is whether a foreign key points here.
	Referenced, ReferencesItself bool
	// ChildIndexes is whether a child has a unique index or exclusion constraint of its own.
	ChildIndexes bool
	CanDelete    bool
	Columns      []Column
	// Indexes are the unique indexes and exclusion constraints.
	Indexes []Index
}

// Field is a column or a part of a composite type.
type Field struct {
	Name     string
	Type     *Type `json:"-"`
	TypeID   string
	Modifier int
}

// Column describes a column of a table.
type Column struct {
	Field
	Number int
	// Declared is the type as SQL, with its modifier, and as a domain if it is one.
	Declared string
	// Collation is set, as SQL, only if it can make different strings equal.
	Collation string
	// Required is NOT NULL without a default.
	Required                        bool
	Generated, AlwaysIdentity       bool
	CanInsert, CanUpdate, CanSelect bool
}

// Index describes a unique index or an exclusion constraint.
type Index struct {
	// Usable is whether it is unique and fully built.
	Usable, Deferrable bool
	// Columns holds column numbers, and 0 for an expression. Collations is like Column.Collation.
	Columns    []int
	Collations []string
	// Predicate is the WHERE clause of a partial index, as SQL.
	Predicate, PredicateTree string
}

// Reads reports whether the index's predicate depends on a column.
func (i *Index) Reads(c *Column) bool {
	return strings.Contains(i.PredicateTree, ":varattno "+strconv.Itoa(c.Number)+" ") ||
		strings.Contains(i.PredicateTree, ":varattno 0 ")
}

// Type is a type with its domains resolved.
type Type struct {
	Schema, Name string
	// Modifier is the length or precision as Postgres encodes it, or -1.
	Modifier int
	// Domain is whether the type was reached through a domain.
	Domain, Enum bool
	// Receiver names the function that reads the binary form.
	Receiver string
	// Equals is the equality operator as SQL. It is qualified, or a search path without an
	// extension's schema would compare citext as text.
	Equals string
	// Element is set for an array. Delimiter parts values of this type in an array.
	Element   *Type
	Delimiter string
	// Fields is set for a composite type.
	Fields []Field
}

// SQL returns the type's name without a modifier.
func (t *Type) SQL() string { return session.Quote(t.Schema, t.Name) }

// Builtin returns the name of a type that comes with Postgres, and otherwise "".
func (t *Type) Builtin() string {
	if t.Schema != "pg_catalog" {
		return ""
	}
	return t.Name
}

// Column returns the column of a name, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// Stored reports whether the table holds its own rows, unlike a view or a foreign table.
func (t *Table) Stored() bool { return t.Kind == "r" || t.Kind == "p" }

// Description is a table's facts before they are parsed. It is empty if there is no such table,
// and equal to an earlier one if nothing has changed.
type Description string

// Describe reads a table's facts.
func Describe(tx *session.Tx, schema, table string) (Description, error) {
	rows, err := tx.Query(describeSQL, schema, table)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return Description(rows[0][0]), nil
}

type typeRow struct {
	Schema, Name, Kind, Base, Element, Delimiter, Receiver, EqualsSchema string
	Modifier                                                             int
	Fields                                                               []Field
}

// Parse returns the table of a description that is not empty.
func (d Description) Parse() (*Table, error) {
	var parsed struct {
		Table
		Types map[string]typeRow
	}
	if err := json.Unmarshal([]byte(d), &parsed); err != nil {
		return nil, fmt.Errorf("cannot read the catalog's description of the table: %w", err)
	}
	for i := range parsed.Columns {
		c := &parsed.Columns[i]
		c.Type = resolve(parsed.Types, c.TypeID, c.Modifier)
	}
	return &parsed.Table, nil
}

func resolve(types map[string]typeRow, id string, modifier int) *Type {
	row := types[id]
	if row.Kind == "d" {
		base := resolve(types, row.Base, row.Modifier)
		base.Domain = true
		return base
	}
	t := &Type{
		Schema: row.Schema, Name: row.Name, Modifier: modifier, Enum: row.Kind == "e", Receiver: row.Receiver,
		Equals:    "OPERATOR(" + session.Quote(cmp.Or(row.EqualsSchema, "pg_catalog")) + ".=)",
		Delimiter: row.Delimiter, Fields: slices.Clone(row.Fields),
	}
	if row.Element != "" {
		t.Element = resolve(types, row.Element, modifier)
	}
	for i := range t.Fields {
		t.Fields[i].Type = resolve(types, t.Fields[i].TypeID, t.Fields[i].Modifier)
	}
	return t
}

// CheckSchema fails unless the schema exists and the role has a privilege, USAGE or CREATE, on it.
func CheckSchema(tx *session.Tx, schema, privilege string) error {
	rows, err := tx.Query(`SELECT has_schema_privilege(oid, $2), current_user FROM pg_namespace WHERE nspname = $1::name`,
		schema, privilege)
	switch {
	case err != nil:
		return err
	case len(rows) == 0:
		return abi.Errorf(abi.TargetMismatch, "schema %s does not exist", session.Quote(schema))
	case rows[0][0] != "t":
		return abi.Errorf(abi.TargetMismatch, "role %s lacks the %s privilege on schema %s",
			session.Quote(rows[0][1]), privilege, session.Quote(schema))
	}
	return nil
}

// Create runs the statements that create a table, unless the table exists by the time that every
// other sink which is creating it has finished.
func Create(tx *session.Tx, schema, table, statements string) error {
	if _, err := tx.Query(`SELECT pg_advisory_xact_lock(hashtext('sinkhost'), hashtext($1))`, session.Quote(schema, table)); err != nil {
		return err
	}
	if found, err := Describe(tx, schema, table); err != nil || found != "" {
		return err
	}
	return tx.Exec(statements)
}
